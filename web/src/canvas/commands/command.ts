import type { LucideIcon } from "lucide-react"
import type { Position } from "../../api/types"
import { useCanvasStore } from "../../store/canvas"
import { permissionDenial, type RequiredRole } from "../../store/permissions"
import { selectedCardIds, selectedKeys } from "../../store/selection"
import type { CanvasContext } from "../context"

/** Where the focus may be: on the canvas; there or in the inspector; anywhere but in a field; in a field too. */
export type FocusScope = "canvas" | "inspector" | "page" | "fields"

type CommandInput = { direction?: Position | undefined; clipboard?: DataTransfer | null }

export type Command = {
  title: string
  /** `Mod` is Ctrl, or ⌘ on a Mac. `Arrows` is any of the four. */
  keys: string[]
  /** The canvas, if it is not given. */
  scope?: FocusScope
  /** The browser turns the keys into this event, which brings the clipboard. */
  event?: "copy" | "cut" | "paste"
  /** A command with an icon is in the palette too. */
  icon?: LucideIcon
  /** What it changes, which `mayEdit` guards. Undo and redo take back the inspector's edits too, so they have none. */
  edits?: "selection" | "board"
  /** The role that it takes. One with `edits` takes an editor, if this is not given. */
  needs?: RequiredRole
  when?: (context: CanvasContext) => boolean
  run: (context: CanvasContext, trigger: CommandInput) => unknown
}

/** A child is selected. Its composite's card is marked too, but is not what the user means. */
export const isChildSelected = (canvas = useCanvasStore.getState()) =>
  selectedKeys(canvas)[0] !== selectedCardIds(canvas)[0]

/** The one guard of the commands that edit. `focus` is where their key was pressed; `nokey` marks the panels. */
export function passesEditGuard({ edits }: Command, focus?: Element): boolean {
  if (!edits) return true
  if (focus?.closest(".inspector")) return false
  return edits === "board" || !(isChildSelected() || focus?.closest(".nokey"))
}

/** Why the role of whoever is signed in does not allow it. */
export const commandDenial = ({ edits, needs = edits && "editor" }: Command) => needs && permissionDenial(needs)

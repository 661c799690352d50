import type { LucideIcon } from "lucide-react"
import type { Position } from "../../api/types"
import { useCanvasStore } from "../../store/canvas"
import { permissionDenial, type RequiredRole } from "../../store/permissions"
import { selectedCardIds, selectedKeys } from "../../store/selection"
import type { CanvasContext } from "../context"

/**
 * Where the focus may be for a shortcut to work. `canvas`: only there. `inspector`: there or on the canvas. `page`:
 * anywhere but in a form field. `fields`: in those too.
 */
export type FocusScope = "canvas" | "inspector" | "page" | "fields"

type CommandInput = { direction?: Position | undefined; clipboard?: DataTransfer | null }

export type Command = {
  title: string
  /** `Mod` is Ctrl, or ⌘ on a Mac. `Arrows` is any of the four. */
  keys: string[]
  /** Defaults to `canvas`. */
  scope?: FocusScope
  /** Binds the command to this clipboard event instead of `keydown`, since the event carries the clipboard's data. */
  event?: "copy" | "cut" | "paste"
  /** A command with an icon is in the palette too. */
  icon?: LucideIcon
  /**
   * What the command changes, for `passesEditGuard`. Undo and redo leave it out, since they must work in the inspector
   * too.
   */
  edits?: "selection" | "canvas"
  /** The required role. Defaults to editor for a command with `edits`. */
  needs?: RequiredRole
  when?: (context: CanvasContext) => boolean
  run: (context: CanvasContext, input: CommandInput) => unknown
}

/**
 * Whether a composite's child is selected. The composite's node is then selected too, but commands must not edit it.
 */
export const isChildSelected = (canvas = useCanvasStore.getState()) =>
  selectedKeys(canvas)[0] !== selectedCardIds(canvas)[0]

/**
 * Keeps keys pressed in a panel from editing the canvas. `focus` is where the key was pressed; panels have the class
 * `nokey`.
 */
export function passesEditGuard({ edits }: Command, focus?: Element): boolean {
  if (!edits) return true
  if (focus?.closest(".inspector")) return false
  return edits === "canvas" || !(isChildSelected() || focus?.closest(".nokey"))
}

/** Why the user's role does not allow the command, or undefined if it does. */
export const commandDenial = ({ edits, needs = edits && "editor" }: Command) => needs && permissionDenial(needs)

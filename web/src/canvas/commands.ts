import {
  Cable,
  ClipboardPaste,
  Copy,
  CopyPlus,
  Frame,
  Group,
  History,
  Keyboard,
  type LucideIcon,
  Maximize,
  Maximize2,
  Network,
  PackagePlus,
  Pencil,
  Redo2,
  Scissors,
  Search,
  SquareDashed,
  StickyNote,
  Trash2,
  Undo2,
} from "lucide-react"
import type { OperationType, Position } from "../api/types"
import { OPERATIONS, review, showHistory } from "../operate/operations"
import { lack, type Need } from "../store/access"
import { selectCards, selectedIds, selection, useBoard } from "../store/board"
import { openComposite } from "../store/inside"
import { addAnnotation, frameSelection, startWriting } from "./annotating"
import { currentAnnotation, selectedAnnotations } from "./annotations"
import { allBoxes, back, currentCard, type Desk, enterInspector, FIT, step } from "./desk"
import { chosen, copy, cut, duplicate, instancesOf, paste, removeSelected } from "./editing"
import { nudge, stretch, tidy } from "./moving"
import { showPicker } from "./pickers"

/** Where the focus may be: on the canvas; there or in the inspector; anywhere but in a field; in a field too. */
export type Reach = "canvas" | "inspector" | "page" | "fields"

type Trigger = { direction?: Position | undefined; clipboard?: DataTransfer | null }

export type Command = {
  title: string
  /** `Mod` is Ctrl, or ⌘ on a Mac. `Arrows` is any of the four. */
  keys: string[]
  /** The canvas, if it is not given. */
  reach?: Reach
  /** The browser turns the keys into this event, which brings the clipboard. */
  event?: "copy" | "cut" | "paste"
  /** A command with an icon is in the palette too. */
  icon?: LucideIcon
  /** What it changes, which `mayEdit` guards. Undo and redo take back the inspector's edits too, so they have none. */
  edits?: "selection" | "board"
  /** The role that it takes. One with `edits` takes an editor, if this is not given. */
  needs?: Need
  when?: (desk: Desk) => boolean
  run: (desk: Desk, trigger: Trigger) => unknown
}

const NOWHERE = { x: 0, y: 0 }
const anyCard = (desk: Desk) => chosen(desk).length > 0
const anyAnnotation = () => selectedAnnotations().length > 0
const anyChosen = (desk: Desk) => anyCard(desk) || anyAnnotation()
const onControl = () => Boolean(document.activeElement?.closest("button, a, .react-flow__edge"))

/** A child is selected. Its composite's card is marked too, but is not what the user means. */
export const childSelected = (board = useBoard.getState()) => selection(board)[0] !== selectedIds(board)[0]

/** The one guard of the commands that edit. `focus` is where their key was pressed; `nokey` marks the panels. */
export function mayEdit({ edits }: Command, focus?: Element): boolean {
  if (!edits) return true
  if (focus?.closest(".inspector")) return false
  return edits === "board" || !(childSelected() || focus?.closest(".nokey"))
}

/** Why the role of whoever is signed in does not allow it. */
export const barred = ({ edits, needs = edits && "editor" }: Command) => needs && lack(needs)

const operation = (type: OperationType, key: string): Command => ({
  title: `Plan to ${type}`,
  keys: [key],
  reach: "page",
  icon: OPERATIONS[type].icon,
  needs: "operator",
  when: ({ project }) => project.store.getState().operation?.status !== "running",
  run: () => review(type, selection()),
})

export const ON_SELECTION = {
  duplicate: {
    title: "Duplicate",
    keys: ["Mod+D"],
    edits: "selection",
    reach: "page",
    icon: CopyPlus,
    when: anyChosen,
    run: duplicate,
  },
  copy: {
    title: "Copy as YAML",
    keys: ["Mod+C"],
    reach: "page",
    event: "copy",
    icon: Copy,
    when: anyChosen,
    run: (desk, { clipboard }) => copy(desk, clipboard),
  },
  frame: {
    title: "Frame the selection",
    keys: ["G"],
    edits: "selection",
    reach: "page",
    icon: Group,
    when: anyChosen,
    run: frameSelection,
  },
  tidy: { title: "Lay out", keys: ["L"], edits: "board", reach: "page", icon: Network, run: tidy },
  save: {
    title: "Save as component",
    keys: ["Mod+G"],
    edits: "selection",
    reach: "page",
    icon: PackagePlus,
    needs: "admin*",
    when: anyCard,
    run: (desk) => showPicker({ kind: "component", ids: chosen(desk).map(({ id }) => id) }),
  },
  remove: {
    title: "Remove",
    keys: ["Delete", "Backspace"],
    edits: "selection",
    reach: "page",
    icon: Trash2,
    when: () => selection().length > 0 || anyAnnotation() || useBoard.getState().edges.some((edge) => edge.selected),
    run: (desk) => removeSelected(desk),
  },
} satisfies Record<string, Command>

export const WRITE = {
  title: "Edit the text",
  keys: ["Enter"],
  edits: "selection",
  icon: Pencil,
  when: () => currentAnnotation() !== undefined && !onControl(),
  run: startWriting,
} satisfies Command

export const ON_VIEW = {
  fit: { title: "Fit to the window", keys: ["F"], reach: "page", icon: Maximize, run: ({ flow }) => flow.fitView(FIT) },
  find: {
    title: "Find an instance",
    keys: ["/", "Mod+F"],
    reach: "page",
    icon: Search,
    run: () => showPicker({ kind: "find" }),
  },
  keys: { title: "List the keys", keys: ["?"], reach: "page", icon: Keyboard, run: () => showPicker({ kind: "keys" }) },
} satisfies Record<string, Command>

/** Every key of the canvas. This one table binds them, lists them and fills the palette. */
export const COMMANDS: Record<string, Command[]> = {
  "Get around": [
    {
      title: "Go to the next card",
      keys: ["Arrows"],
      run: (desk, { direction = NOWHERE }) => step(desk, direction, "alone"),
    },
    {
      title: "Select the next card too",
      keys: ["Shift+Arrows"],
      run: (desk, { direction = NOWHERE }) => step(desk, direction, "as well"),
    },
    {
      title: "Select all",
      keys: ["Mod+A"],
      icon: SquareDashed,
      run: (desk) => selectCards(allBoxes(desk).map(({ id }) => id)),
    },
    {
      title: "Go into the inspector",
      keys: ["Enter"],
      when: () => !currentAnnotation() && !onControl(),
      run: enterInspector,
    },
    {
      title: "Open the composite",
      keys: ["O"],
      reach: "inspector",
      icon: Maximize2,
      when: ({ project }) => project.store.getState().children.has(currentCard() ?? ""),
      run: () => openComposite(currentCard()),
    },
    { title: "Back to the card, then deselect", keys: ["Escape"], reach: "inspector", run: back },
    ON_VIEW.find,
    { title: "Zoom in", keys: ["+", "="], reach: "page", run: ({ flow }) => flow.zoomIn() },
    { title: "Zoom out", keys: ["-"], reach: "page", run: ({ flow }) => flow.zoomOut() },
    ON_VIEW.fit,
    ON_VIEW.keys,
  ],
  Draw: [
    {
      title: "Add a component, or run a command",
      keys: ["Mod+K"],
      reach: "fields",
      run: () => showPicker({ kind: "palette" }),
    },
    {
      title: "Wire or unwire the card",
      keys: ["W"],
      edits: "selection",
      reach: "page",
      icon: Cable,
      when: (desk) => instancesOf(desk).has(currentCard() ?? ""),
      run: () => showPicker({ kind: "wires", id: currentCard() ?? "" }),
    },
    {
      title: "Move the selection",
      keys: ["Alt+Arrows"],
      edits: "selection",
      when: anyChosen,
      run: (desk, { direction = NOWHERE }) => nudge(desk, direction),
    },
    ON_SELECTION.tidy,
    ON_SELECTION.save,
  ],
  "Frames and notes": [
    {
      title: "Add a note",
      keys: ["N"],
      edits: "board",
      reach: "page",
      icon: StickyNote,
      run: (desk) => addAnnotation(desk, "notes"),
    },
    {
      title: "Add a frame",
      keys: ["Shift+F"],
      edits: "board",
      reach: "page",
      icon: Frame,
      run: (desk) => addAnnotation(desk, "frames"),
    },
    ON_SELECTION.frame,
    WRITE,
    {
      title: "Resize",
      keys: ["Alt+Shift+Arrows"],
      edits: "selection",
      when: anyAnnotation,
      run: (desk, { direction = NOWHERE }) => stretch(desk, direction),
    },
  ],
  Edit: [
    ON_SELECTION.duplicate,
    ON_SELECTION.copy,
    {
      title: "Cut",
      keys: ["Mod+X"],
      edits: "selection",
      reach: "page",
      event: "cut",
      icon: Scissors,
      when: anyChosen,
      run: (desk, { clipboard }) => cut(desk, clipboard),
    },
    {
      title: "Paste",
      keys: ["Mod+V"],
      edits: "board",
      reach: "page",
      event: "paste",
      icon: ClipboardPaste,
      run: (desk, { clipboard }) => paste(desk, clipboard),
    },
    ON_SELECTION.remove,
    {
      title: "Undo",
      keys: ["Mod+Z"],
      reach: "page",
      icon: Undo2,
      needs: "editor",
      run: ({ project }) => project.undo(),
    },
    {
      title: "Redo",
      keys: ["Mod+Shift+Z", "Mod+Y"],
      reach: "page",
      icon: Redo2,
      needs: "editor",
      run: ({ project }) => project.redo(),
    },
  ],
  Operate: [
    operation("update", "U"),
    operation("refresh", "R"),
    operation("recreate", "Shift+R"),
    operation("destroy", "Shift+D"),
    { title: "History and logs", keys: ["H"], reach: "page", icon: History, run: () => showHistory("Timeline") },
  ],
}

export const ALL_COMMANDS = Object.values(COMMANDS).flat()

/** An open composite hides the project's cards, which must not be edited unseen. */
export const INSIDE_A_COMPOSITE: Command[] = [ON_VIEW.keys, ...(COMMANDS.Operate ?? [])]

const MAC = navigator.userAgent.includes("Mac")

/** Keys as they are printed on this machine's keyboard. */
export const spelled = (keys = "") =>
  keys
    .replace("Mod", MAC ? "⌘" : "Ctrl")
    .replace("Alt", MAC ? "⌥" : "Alt")
    .replace("Arrows", "← ↑ ↓ →")
    .replace("Escape", "Esc")
    .replace(/\+(?=.)/g, " ")

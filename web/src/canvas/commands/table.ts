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
import type { OperationType, Position } from "../../api/types"
import { OPERATIONS, openPlan, showHistory } from "../../operations/labels"
import { selectedCardIds, selectedKeys, selectNodes, useCanvasStore } from "../../store/canvas"
import { openComposite } from "../../store/composite"
import { permissionDenial, type RequiredRole } from "../../store/permissions"
import { currentAnnotation, selectedAnnotations } from "../annotations/nodes"
import { openDialog } from "../dialogs/store"
import { addAnnotation, frameSelection, startEditingText } from "./annotate"
import { autoLayout, moveSelection, resizeSelection } from "./arrange"
import {
  copySelection,
  cutSelection,
  duplicateSelection,
  instancesOf,
  pasteClipboard,
  removeSelected,
  selectedInstances,
} from "./clipboard"
import {
  allBoxes,
  type CanvasContext,
  currentCard,
  FIT_VIEW_OPTIONS,
  focusCardOrDeselect,
  focusInspector,
  selectNeighbor,
} from "./navigate"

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

const NO_DIRECTION = { x: 0, y: 0 }
const hasSelectedCard = (context: CanvasContext) => selectedInstances(context).length > 0
const hasSelectedAnnotation = () => selectedAnnotations().length > 0
const hasSelection = (context: CanvasContext) => hasSelectedCard(context) || hasSelectedAnnotation()
const isControlFocused = () => Boolean(document.activeElement?.closest("button, a, .react-flow__edge"))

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

const planCommand = (type: OperationType, key: string): Command => ({
  title: `Plan to ${type}`,
  keys: [key],
  scope: "page",
  icon: OPERATIONS[type].icon,
  needs: "operator",
  when: ({ project }) => project.store.getState().operation?.status !== "running",
  run: () => openPlan(type, selectedKeys()),
})

export const SELECTION_COMMANDS = {
  duplicate: {
    title: "Duplicate",
    keys: ["Mod+D"],
    edits: "selection",
    scope: "page",
    icon: CopyPlus,
    when: hasSelection,
    run: duplicateSelection,
  },
  copy: {
    title: "Copy as YAML",
    keys: ["Mod+C"],
    scope: "page",
    event: "copy",
    icon: Copy,
    when: hasSelection,
    run: (context, { clipboard }) => copySelection(context, clipboard),
  },
  frame: {
    title: "Frame the selection",
    keys: ["G"],
    edits: "selection",
    scope: "page",
    icon: Group,
    when: hasSelection,
    run: frameSelection,
  },
  autoLayout: { title: "Lay out", keys: ["L"], edits: "board", scope: "page", icon: Network, run: autoLayout },
  save: {
    title: "Save as component",
    keys: ["Mod+G"],
    edits: "selection",
    scope: "page",
    icon: PackagePlus,
    needs: "admin*",
    when: hasSelectedCard,
    run: (context) => openDialog({ kind: "component", ids: selectedInstances(context).map(({ id }) => id) }),
  },
  remove: {
    title: "Remove",
    keys: ["Delete", "Backspace"],
    edits: "selection",
    scope: "page",
    icon: Trash2,
    when: () =>
      selectedKeys().length > 0 ||
      hasSelectedAnnotation() ||
      useCanvasStore.getState().edges.some((edge) => edge.selected),
    run: (context) => removeSelected(context),
  },
} satisfies Record<string, Command>

export const EDIT_TEXT_COMMAND = {
  title: "Edit the text",
  keys: ["Enter"],
  edits: "selection",
  icon: Pencil,
  when: () => currentAnnotation() !== undefined && !isControlFocused(),
  run: startEditingText,
} satisfies Command

export const VIEW_COMMANDS = {
  fit: {
    title: "Fit to the window",
    keys: ["F"],
    scope: "page",
    icon: Maximize,
    run: ({ flow }) => flow.fitView(FIT_VIEW_OPTIONS),
  },
  find: {
    title: "Find an instance",
    keys: ["/", "Mod+F"],
    scope: "page",
    icon: Search,
    run: () => openDialog({ kind: "find" }),
  },
  keys: { title: "List the keys", keys: ["?"], scope: "page", icon: Keyboard, run: () => openDialog({ kind: "keys" }) },
} satisfies Record<string, Command>

/** Every key of the canvas. This one table binds them, lists them and fills the palette. */
export const COMMANDS: Record<string, Command[]> = {
  "Get around": [
    {
      title: "Go to the next card",
      keys: ["Arrows"],
      run: (context, { direction = NO_DIRECTION }) => selectNeighbor(context, direction, "alone"),
    },
    {
      title: "Select the next card too",
      keys: ["Shift+Arrows"],
      run: (context, { direction = NO_DIRECTION }) => selectNeighbor(context, direction, "as well"),
    },
    {
      title: "Select all",
      keys: ["Mod+A"],
      icon: SquareDashed,
      run: (context) => selectNodes(allBoxes(context).map(({ id }) => id)),
    },
    {
      title: "Go into the inspector",
      keys: ["Enter"],
      when: () => !currentAnnotation() && !isControlFocused(),
      run: focusInspector,
    },
    {
      title: "Open the composite",
      keys: ["O"],
      scope: "inspector",
      icon: Maximize2,
      when: ({ project }) => project.store.getState().children.has(currentCard() ?? ""),
      run: () => openComposite(currentCard()),
    },
    { title: "Back to the card, then deselect", keys: ["Escape"], scope: "inspector", run: focusCardOrDeselect },
    VIEW_COMMANDS.find,
    { title: "Zoom in", keys: ["+", "="], scope: "page", run: ({ flow }) => flow.zoomIn() },
    { title: "Zoom out", keys: ["-"], scope: "page", run: ({ flow }) => flow.zoomOut() },
    VIEW_COMMANDS.fit,
    VIEW_COMMANDS.keys,
  ],
  Draw: [
    {
      title: "Add a component, or run a command",
      keys: ["Mod+K"],
      scope: "fields",
      run: () => openDialog({ kind: "palette" }),
    },
    {
      title: "Wire or unwire the card",
      keys: ["W"],
      edits: "selection",
      scope: "page",
      icon: Cable,
      when: (context) => instancesOf(context).has(currentCard() ?? ""),
      run: () => openDialog({ kind: "wires", id: currentCard() ?? "" }),
    },
    {
      title: "Move the selection",
      keys: ["Alt+Arrows"],
      edits: "selection",
      when: hasSelection,
      run: (context, { direction = NO_DIRECTION }) => moveSelection(context, direction),
    },
    SELECTION_COMMANDS.autoLayout,
    SELECTION_COMMANDS.save,
  ],
  "Frames and notes": [
    {
      title: "Add a note",
      keys: ["N"],
      edits: "board",
      scope: "page",
      icon: StickyNote,
      run: (context) => addAnnotation(context, "notes"),
    },
    {
      title: "Add a frame",
      keys: ["Shift+F"],
      edits: "board",
      scope: "page",
      icon: Frame,
      run: (context) => addAnnotation(context, "frames"),
    },
    SELECTION_COMMANDS.frame,
    EDIT_TEXT_COMMAND,
    {
      title: "Resize",
      keys: ["Alt+Shift+Arrows"],
      edits: "selection",
      when: hasSelectedAnnotation,
      run: (context, { direction = NO_DIRECTION }) => resizeSelection(context, direction),
    },
  ],
  Edit: [
    SELECTION_COMMANDS.duplicate,
    SELECTION_COMMANDS.copy,
    {
      title: "Cut",
      keys: ["Mod+X"],
      edits: "selection",
      scope: "page",
      event: "cut",
      icon: Scissors,
      when: hasSelection,
      run: (context, { clipboard }) => cutSelection(context, clipboard),
    },
    {
      title: "Paste",
      keys: ["Mod+V"],
      edits: "board",
      scope: "page",
      event: "paste",
      icon: ClipboardPaste,
      run: (context, { clipboard }) => pasteClipboard(context, clipboard),
    },
    SELECTION_COMMANDS.remove,
    {
      title: "Undo",
      keys: ["Mod+Z"],
      scope: "page",
      icon: Undo2,
      needs: "editor",
      run: ({ project }) => project.undo(),
    },
    {
      title: "Redo",
      keys: ["Mod+Shift+Z", "Mod+Y"],
      scope: "page",
      icon: Redo2,
      needs: "editor",
      run: ({ project }) => project.redo(),
    },
  ],
  Operate: [
    planCommand("update", "U"),
    planCommand("refresh", "R"),
    planCommand("recreate", "Shift+R"),
    planCommand("destroy", "Shift+D"),
    { title: "History and logs", keys: ["H"], scope: "page", icon: History, run: () => showHistory("Timeline") },
  ],
}

export const ALL_COMMANDS = Object.values(COMMANDS).flat()

/** An open composite hides the project's cards, which must not be edited unseen. */
export const COMPOSITE_VIEW_COMMANDS: Command[] = [VIEW_COMMANDS.keys, ...(COMMANDS.Operate ?? [])]

const MAC = navigator.userAgent.includes("Mac")

/** Keys as they are printed on this machine's keyboard. */
export const formatShortcut = (keys = "") =>
  keys
    .replace("Mod", MAC ? "⌘" : "Ctrl")
    .replace("Alt", MAC ? "⌥" : "Alt")
    .replace("Arrows", "← ↑ ↓ →")
    .replace("Escape", "Esc")
    .replace(/\+(?=.)/g, " ")

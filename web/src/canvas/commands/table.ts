import {
  Cable,
  ClipboardPaste,
  Frame,
  History,
  Maximize2,
  Redo2,
  Scissors,
  SquareDashed,
  StickyNote,
  Undo2,
} from "lucide-react"
import type { OperationType } from "../../api/types"
import { OPERATIONS } from "../../operations/labels"
import { openComposite } from "../../store/composite"
import { isAbstract } from "../../store/inheritance"
import { openPlan, showHistory } from "../../store/panels"
import { selectedKeys, selectNodes } from "../../store/selection"
import { currentAnnotation } from "../annotations/nodes"
import { allBoxes } from "../boxes"
import { instancesOf } from "../context"
import { openDialog } from "../dialogs/store"
import { addAnnotation } from "./annotate"
import { moveSelection, resizeSelection } from "./arrange"
import { cutSelection, pasteClipboard } from "./clipboard"
import type { Command } from "./command"
import { currentCard, focusCardOrDeselect, focusInspector, selectNeighbor } from "./navigate"
import {
  EDIT_TEXT_COMMAND,
  hasSelectedAnnotation,
  hasSelection,
  isControlFocused,
  SELECTION_COMMANDS,
  VIEW_COMMANDS,
} from "./toolbarCommands"

const NO_DIRECTION = { x: 0, y: 0 }

const planCommand = (type: OperationType, key: string): Command => ({
  title: `Plan to ${type}`,
  keys: [key],
  scope: "page",
  icon: OPERATIONS[type].icon,
  needs: "operator",
  when: () => !isAbstract(),
  run: () => openPlan(type, selectedKeys()),
})

/** Every shortcut, by its group in the shortcuts dialog. This table also binds the keys and fills the palette. */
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
    SELECTION_COMMANDS.move,
  ],
  "Frames and notes": [
    {
      title: "Add a note",
      keys: ["N"],
      edits: "canvas",
      scope: "page",
      icon: StickyNote,
      run: (context) => addAnnotation(context, "notes"),
    },
    {
      title: "Add a frame",
      keys: ["Shift+F"],
      edits: "canvas",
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
      edits: "canvas",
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

/** The commands that work while a composite is open. It hides the project's cards, which must not be edited unseen. */
export const COMPOSITE_VIEW_COMMANDS: Command[] = [VIEW_COMMANDS.keys, ...(COMMANDS.Operate ?? [])]

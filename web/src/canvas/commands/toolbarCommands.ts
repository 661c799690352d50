import {
  Copy,
  CopyPlus,
  FolderInput,
  Group,
  Keyboard,
  Maximize,
  Network,
  PackagePlus,
  Pencil,
  Search,
  Trash2,
} from "lucide-react"
import { useCanvasStore } from "../../store/canvas"
import { selectedKeys } from "../../store/selection"
import { currentAnnotation, selectedAnnotations } from "../annotations/nodes"
import { type CanvasContext, selectedInstances } from "../context"
import { openDialog } from "../dialogs/store"
import { FIT_VIEW_OPTIONS } from "../viewport"
import { frameSelection, startEditingText } from "./annotate"
import { autoLayout } from "./arrange"
import { copySelection, duplicateSelection } from "./clipboard"
import type { Command } from "./command"
import { removeSelected } from "./remove"

const hasSelectedCard = (context: CanvasContext) => selectedInstances(context).length > 0
export const hasSelectedAnnotation = () => selectedAnnotations().length > 0
export const hasSelection = (context: CanvasContext) => hasSelectedCard(context) || hasSelectedAnnotation()
export const isControlFocused = () => Boolean(document.activeElement?.closest("button, a, .react-flow__edge"))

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
  autoLayout: { title: "Lay out", keys: ["L"], edits: "canvas", scope: "page", icon: Network, run: autoLayout },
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
  move: {
    title: "Move to project…",
    keys: ["Shift+M"],
    edits: "selection",
    scope: "page",
    icon: FolderInput,
    needs: "admin",
    when: hasSelectedCard,
    run: (context) => openDialog({ kind: "move", ids: selectedInstances(context).map(({ id }) => id) }),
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

import { Eye, type LucideIcon, Map as MapIcon, Minus, Plus } from "lucide-react"
import { useState } from "react"
import { isFrame } from "../model/frames"
import { selectedCardIds, useCanvasStore } from "../store/canvas"
import { useHasRole } from "../store/permissions"
import { useProject } from "../store/project"
import { IconButton } from "../ui/IconButton"
import { ColorMenu } from "./annotations/ColorMenu"
import { selectedAnnotations } from "./annotations/nodes"
import { useCanvasContext } from "./commands/navigate"
import {
  type Command,
  commandDenial,
  EDIT_TEXT_COMMAND,
  formatShortcut,
  isChildSelected,
  SELECTION_COMMANDS,
  VIEW_COMMANDS,
} from "./commands/table"
import { useShortcuts } from "./commands/useShortcuts"
import { AddPluginDialog } from "./dialogs/AddPluginDialog"
import { CommandPalette } from "./dialogs/CommandPalette"
import { FindDialog } from "./dialogs/FindDialog"
import { RemoveProtectedDialog } from "./dialogs/RemoveProtectedDialog"
import { SaveComponentDialog } from "./dialogs/SaveComponentDialog"
import { ShortcutsDialog } from "./dialogs/ShortcutsDialog"
import { openDialog, useDialogStore } from "./dialogs/store"
import { WirePicker } from "./dialogs/WirePicker"
import { EditConflicts } from "./EditConflicts"
import { Minimap } from "./Minimap"
import "./toolbars.css"

export const openPalette = () => openDialog({ kind: "palette" })

function CommandButton({ command, ...rest }: { command: Command & { icon: LucideIcon }; "data-spare"?: true }) {
  const context = useCanvasContext()
  const { icon, title, keys, run } = command
  if (commandDenial(command)) return null
  return (
    <IconButton
      icon={icon}
      label={title}
      title={`${title} (${formatShortcut(keys[0])})`}
      onClick={() => run(context, {})}
      {...rest}
    />
  )
}

function SelectionToolbar() {
  const instances = useProject((project) => project.instances)
  const cards = useCanvasStore((canvas) => selectedCardIds(canvas).filter((id) => instances?.has(id)).length)
  const annotations = useCanvasStore((canvas) => selectedAnnotations(canvas).length)
  const frame = useCanvasStore((canvas) => selectedAnnotations(canvas).some(isFrame))
  const child = useCanvasStore(isChildSelected)
  const mayEdit = useHasRole("editor")
  const selected = cards + annotations
  if (selected === 0 || child) return null
  const commands = Object.values(SELECTION_COMMANDS)
    .filter((command) => selected > 1 || frame || command !== SELECTION_COMMANDS.autoLayout)
    .filter((command) => cards > 0 || command !== SELECTION_COMMANDS.save)
  return (
    <div className="tools-selection floating" role="toolbar" aria-label="Selection" data-canvas-tools>
      <span>{selected} selected</span>
      {annotations === 1 && cards === 0 && <CommandButton command={EDIT_TEXT_COMMAND} />}
      {annotations > 0 && mayEdit && <ColorMenu />}
      {commands.map((command) => (
        <CommandButton key={command.title} command={command} />
      ))}
    </div>
  )
}

function ActiveDialog() {
  const dialog = useDialogStore((state) => state.dialog)
  switch (dialog?.kind) {
    case "palette":
      return <CommandPalette start={dialog.start} at={dialog.at} search={dialog.search} />
    case "plugin":
      return <AddPluginDialog />
    case "wires":
      return <WirePicker id={dialog.id} />
    case "component":
      return <SaveComponentDialog ids={dialog.ids} />
    case "protected":
      return <RemoveProtectedDialog names={dialog.names} remove={dialog.remove} />
    case "find":
      return <FindDialog />
    case "keys":
      return <ShortcutsDialog />
    default:
      return null
  }
}

export function Toolbars() {
  const context = useCanvasContext()
  useShortcuts(context)
  const [mapShown, setMapShown] = useState<boolean>()
  const large = useCanvasStore((canvas) => canvas.nodes.length > 12)
  const mayEdit = useHasRole("editor")
  const map = mapShown ?? large
  return (
    <>
      {!mayEdit ? (
        <span className="tools-add tools-viewing floating" title="Editing needs the role editor.">
          <Eye /> View only
        </span>
      ) : (
        <button type="button" className="button tools-add" onClick={openPalette} data-canvas-tools>
          <Plus /> Add component <kbd>{formatShortcut("Mod+K")}</kbd>
        </button>
      )}
      <SelectionToolbar />
      {map && <Minimap />}
      <div className="tools-zoom floating" data-canvas-tools>
        <IconButton icon={Minus} label="Zoom out" data-spare onClick={() => context.flow.zoomOut()} />
        <IconButton icon={Plus} label="Zoom in" data-spare onClick={() => context.flow.zoomIn()} />
        <CommandButton command={VIEW_COMMANDS.fit} />
        <IconButton icon={MapIcon} label="Show the minimap" aria-pressed={map} onClick={() => setMapShown(!map)} />
        <CommandButton command={SELECTION_COMMANDS.autoLayout} />
        <CommandButton command={VIEW_COMMANDS.find} />
        <CommandButton command={VIEW_COMMANDS.keys} data-spare />
      </div>
      <EditConflicts />
      <ActiveDialog />
    </>
  )
}

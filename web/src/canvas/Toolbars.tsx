import { Eye, type LucideIcon, Map as MapIcon, Minus, Plus } from "lucide-react"
import { useState } from "react"
import { isFrame } from "../model/annotations"
import { useCanvasStore } from "../store/canvas"
import { useHasRole } from "../store/permissions"
import { useProject } from "../store/project"
import { selectedCardIds } from "../store/selection"
import { IconButton } from "../ui/IconButton"
import { ColorMenu } from "./annotations/ColorMenu"
import { selectedAnnotations } from "./annotations/nodes"
import { type Command, commandDenial, isChildSelected } from "./commands/command"
import { formatShortcut } from "./commands/keys"
import { EDIT_TEXT_COMMAND, SELECTION_COMMANDS, VIEW_COMMANDS } from "./commands/toolbarCommands"
import { useShortcuts } from "./commands/useShortcuts"
import { useCanvasContext } from "./context"
import { ActiveDialog } from "./dialogs/ActiveDialog"
import { openPalette } from "./dialogs/store"
import { EditConflicts } from "./EditConflicts"
import { Minimap } from "./Minimap"
import "./toolbars.css"

function CommandButton({ command, ...rest }: { command: Command & { icon: LucideIcon }; "data-hide-on-phone"?: true }) {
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
    .filter((command) => cards > 0 || (command !== SELECTION_COMMANDS.save && command !== SELECTION_COMMANDS.move))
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
        <IconButton icon={Minus} label="Zoom out" data-hide-on-phone onClick={() => context.flow.zoomOut()} />
        <IconButton icon={Plus} label="Zoom in" data-hide-on-phone onClick={() => context.flow.zoomIn()} />
        <CommandButton command={VIEW_COMMANDS.fit} />
        <IconButton icon={MapIcon} label="Show the minimap" aria-pressed={map} onClick={() => setMapShown(!map)} />
        <CommandButton command={SELECTION_COMMANDS.autoLayout} />
        <CommandButton command={VIEW_COMMANDS.find} />
        <CommandButton command={VIEW_COMMANDS.keys} data-hide-on-phone />
      </div>
      <EditConflicts />
      <ActiveDialog />
    </>
  )
}

import { Eye, type LucideIcon, Map as MapIcon, Minus, Plus } from "lucide-react"
import { useState } from "react"
import { isFrame } from "../model/frames"
import { useMay } from "../store/access"
import { selectedIds, useBoard } from "../store/board"
import { useProject } from "../store/project"
import { IconButton } from "../ui/IconButton"
import { AddPlugin } from "./AddPlugin"
import { selectedAnnotations } from "./annotations"
import { Clashes } from "./Clashes"
import { ColorMenu } from "./ColorMenu"
import { barred, type Command, childSelected, ON_SELECTION, ON_VIEW, spelled, WRITE } from "./commands"
import { useDesk } from "./desk"
import { Find } from "./Find"
import { KeyList } from "./KeyList"
import { Minimap } from "./Minimap"
import { Palette } from "./Palette"
import { showPicker, usePicker } from "./pickers"
import { RemoveProtected } from "./RemoveProtected"
import { SaveComponent } from "./SaveComponent"
import { useKeys } from "./useKeys"
import { WirePicker } from "./WirePicker"
import "./tools.css"

export const openPalette = () => showPicker({ kind: "palette" })

function CommandButton({ command, ...rest }: { command: Command & { icon: LucideIcon }; "data-spare"?: true }) {
  const desk = useDesk()
  const { icon, title, keys, run } = command
  if (barred(command)) return null
  return (
    <IconButton
      icon={icon}
      label={title}
      title={`${title} (${spelled(keys[0])})`}
      onClick={() => run(desk, {})}
      {...rest}
    />
  )
}

function SelectionTools() {
  const instances = useProject((project) => project.instances)
  const cards = useBoard((board) => selectedIds(board).filter((id) => instances?.has(id)).length)
  const annotations = useBoard((board) => selectedAnnotations(board).length)
  const frame = useBoard((board) => selectedAnnotations(board).some(isFrame))
  const child = useBoard(childSelected)
  const mayEdit = useMay("editor")
  const selected = cards + annotations
  if (selected === 0 || child) return null
  const commands = Object.values(ON_SELECTION)
    .filter((command) => selected > 1 || frame || command !== ON_SELECTION.tidy)
    .filter((command) => cards > 0 || command !== ON_SELECTION.save)
  return (
    <div className="tools-selection floating" role="toolbar" aria-label="Selection" data-canvas-tools>
      <span>{selected} selected</span>
      {annotations === 1 && cards === 0 && <CommandButton command={WRITE} />}
      {annotations > 0 && mayEdit && <ColorMenu />}
      {commands.map((command) => (
        <CommandButton key={command.title} command={command} />
      ))}
    </div>
  )
}

function Pickers() {
  const picker = usePicker((state) => state.picker)
  switch (picker?.kind) {
    case "palette":
      return <Palette start={picker.start} at={picker.at} search={picker.search} />
    case "plugin":
      return <AddPlugin />
    case "wires":
      return <WirePicker id={picker.id} />
    case "component":
      return <SaveComponent ids={picker.ids} />
    case "protected":
      return <RemoveProtected names={picker.names} remove={picker.remove} />
    case "find":
      return <Find />
    case "keys":
      return <KeyList />
    default:
      return null
  }
}

export function Tools() {
  const desk = useDesk()
  useKeys(desk)
  const [mapShown, setMapShown] = useState<boolean>()
  const large = useBoard((board) => board.nodes.length > 12)
  const mayEdit = useMay("editor")
  const map = mapShown ?? large
  return (
    <>
      {!mayEdit ? (
        <span className="tools-add tools-viewing floating" title="Editing needs the role editor.">
          <Eye /> View only
        </span>
      ) : (
        <button type="button" className="button tools-add" onClick={openPalette} data-canvas-tools>
          <Plus /> Add component <kbd>{spelled("Mod+K")}</kbd>
        </button>
      )}
      <SelectionTools />
      {map && <Minimap />}
      <div className="tools-zoom floating" data-canvas-tools>
        <IconButton icon={Minus} label="Zoom out" data-spare onClick={() => desk.flow.zoomOut()} />
        <IconButton icon={Plus} label="Zoom in" data-spare onClick={() => desk.flow.zoomIn()} />
        <CommandButton command={ON_VIEW.fit} />
        <IconButton icon={MapIcon} label="Show the minimap" aria-pressed={map} onClick={() => setMapShown(!map)} />
        <CommandButton command={ON_SELECTION.tidy} />
        <CommandButton command={ON_VIEW.find} />
        <CommandButton command={ON_VIEW.keys} data-spare />
      </div>
      <Clashes />
      <Pickers />
    </>
  )
}

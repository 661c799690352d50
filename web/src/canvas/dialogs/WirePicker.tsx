import { ArrowLeft, ArrowRight, Plus, Unplug } from "lucide-react"
import { shownOutputs } from "../../model/library"
import { allWires, connectEdit, connectionValidator, type Port, removeEdit, sourceOf, wireId } from "../../model/wires"
import { useLibrary } from "../../store/library"
import { useProject } from "../../store/project"
import { useSharedOutputs } from "../../store/shared"
import { useCanvasContext } from "../context"
import { type Choice, Picker } from "./Picker"
import { openDialog } from "./store"

/** Lists the wires that can be added to a card or removed from it, for wiring by keyboard. */
export function WirePicker({ id }: { id: string }) {
  const { edit } = useCanvasContext().project
  const library = useLibrary()
  const instances = useProject((project) => project.instances)
  const shared = useSharedOutputs()
  if (!instances) return null
  const nameOf = (of: string) => instances.get(of)?.name ?? of
  function portsOf(of: string, side: Port["side"]): Port[] {
    const component = library.components.get(instances?.get(of)?.type ?? "")
    const ports = side === "outputs" ? shownOutputs(component) : Object.entries(component?.inputs ?? {})
    return ports.map(([name]) => ({ id: of, side, name }))
  }

  function offers(start: Port): Choice[] {
    if (!instances) return []
    const out = start.side === "outputs"
    const refusal = connectionValidator(library, instances, start, shared)
    const group = `${out ? "Output" : "Input"} “${start.name}”`
    const ends = [...instances.keys()].flatMap((other) => portsOf(other, out ? "inputs" : "outputs"))
    const remote = shared.map((it): Port => ({ id: sourceOf(it), side: "outputs", name: it.output }))
    const fitting = [...ends, ...remote]
      .filter((end) => !refusal(end))
      .map((end) => ({
        key: JSON.stringify([start, end]),
        group,
        icon: out ? <ArrowRight /> : <ArrowLeft />,
        title: `${out ? "To" : "From"} ${nameOf(end.id)}`,
        code: `${end.id}.${end.name}`,
        pick: () =>
          edit(out ? connectEdit(library, instances, start, end) : connectEdit(library, instances, end, start)),
      }))
    const title = `${out ? "To" : "From"} a new component…`
    return [
      ...fitting,
      { key: group, group, icon: <Plus />, title, pick: () => openDialog({ kind: "palette", start }) },
    ]
  }

  const wired = allWires(instances)
    .filter(({ source, target }) => source === id || target === id)
    .map((wire) => ({
      key: wireId(wire),
      group: "Wired now",
      icon: <Unplug />,
      title: `Unwire ${nameOf(wire.source === id ? wire.target : wire.source)}`,
      code: wire.via === "dependsOn" ? wire.via : `${wire.output} → ${wire.name}`,
      pick: () => edit(removeEdit(instances, [], [wire])),
    }))
  return (
    <Picker
      title="Wire or unwire"
      placeholder={`Wire or unwire “${nameOf(id)}”…`}
      empty="No port matches."
      choices={[...[...portsOf(id, "inputs"), ...portsOf(id, "outputs")].flatMap(offers), ...wired]}
    />
  )
}

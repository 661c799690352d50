import { use } from "react"
import { ReadOnlyContext } from "../form/contexts"
import { FieldProblems, problemsAt } from "../form/FieldProblems"
import { entityColor, entityTitle } from "../model/library"
import { fieldPath } from "../model/paths"
import { humanize } from "../model/text"
import { removeEdit, type Wire, wireId, wiresInto } from "../model/wires"
import { useLibrary } from "../store/library"
import { useOpenProject } from "../store/project"
import { tintStyle } from "../ui/tint"
import type { ComponentFormProps } from "./Args"
import { SourceRow } from "./SourcePicker"

function WireRows({ wires }: { wires: Wire[] }) {
  const { store, edit } = useOpenProject()
  return wires.map((wire) => (
    <SourceRow
      key={wireId(wire)}
      source={{ instanceId: wire.source, output: wire.output ?? "" }}
      onDisconnect={() => edit(removeEdit(store.getState().instances ?? new Map(), [], [wire]))}
    />
  ))
}

export function Inputs({ instance, component, problems }: ComponentFormProps) {
  const library = useLibrary()
  const readOnly = use(ReadOnlyContext)
  const inputs = Object.entries(component.inputs)
  const wires = wiresInto(instance)
  if (inputs.length === 0) return null
  return (
    <section>
      <h3>Inputs</h3>
      {inputs.map(([name, spec]) => {
        const into = wires.filter((wire) => wire.via === "inputs" && wire.name === name)
        return (
          <div key={name} className="field" style={tintStyle(entityColor(library, spec.entity))}>
            <div className="field-head">
              <span>{spec.title ?? humanize(name)}</span>
              <span className="entity">{entityTitle(library, spec.entity)}</span>
            </div>
            <WireRows wires={into} />
            <div className="field-notes">
              <FieldProblems problems={problemsAt(problems, fieldPath("inputs", name))} />
              {into.length === 0 && <p>Not wired.{!readOnly && " Drag from an output to this port on the card."}</p>}
            </div>
          </div>
        )
      })}
    </section>
  )
}

import { use } from "react"
import { ReadOnlyContext } from "../form/contexts"
import { FieldProblems, problemsAt } from "../form/FieldProblems"
import { entityColor, entityTitle } from "../model/library"
import { fieldPath } from "../model/paths"
import { humanize } from "../model/text"
import {
  connectEdit,
  connectionValidator,
  type Port,
  removeEdit,
  sourceOf,
  type Wire,
  wireId,
  wiresInto,
} from "../model/wires"
import { useLibrary } from "../store/library"
import { useOpenProject, useProject } from "../store/project"
import { useSharedOutputs } from "../store/shared"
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

/** Offers the outputs of other projects that fit an input, since they have no card until one is wired. */
function SharedSources({ input }: { input: Port }) {
  const { edit } = useOpenProject()
  const [library, shared] = [useLibrary(), useSharedOutputs()]
  const instances = useProject((project) => project.instances)
  if (!instances || shared.length === 0) return null
  const refusal = connectionValidator(library, instances, input, shared)
  const outputs = shared.map((it): Port => ({ id: sourceOf(it), side: "outputs", name: it.output }))
  const fitting = outputs.filter((output) => !refusal(output))
  if (fitting.length === 0) return null
  function connect(index: string) {
    const output = fitting[Number(index)]
    if (instances && output) edit(connectEdit(library, instances, output, input))
  }
  return (
    <select
      className="input"
      aria-label={`Wire ${input.name} from another project`}
      value=""
      onChange={(event) => connect(event.target.value)}
    >
      <option value="">From another project…</option>
      {fitting.map(({ id, name }, index) => (
        <option key={`${id}.${name}`} value={index}>
          {id}.{name}
        </option>
      ))}
    </select>
  )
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
            {!readOnly && <SharedSources input={{ id: instance.id, side: "inputs", name }} />}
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

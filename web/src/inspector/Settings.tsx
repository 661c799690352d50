import { Cable } from "lucide-react"
import type { Component, Instance, Problem } from "../api/types"
import { Field, FieldProblems, problemsAt } from "../form/Field"
import { own, patchBetween } from "../model/json"
import { entityColor, entityTitle } from "../model/library"
import { asSchema, textOf } from "../model/schema"
import { fieldPath, humanize, isWithin } from "../model/values"
import { remove, type Wire, wireId, wiresInto } from "../model/wires"
import { useOpenProject } from "../store/project"
import { useLibrary } from "../store/workspace"
import { tint } from "../ui/tint"
import { ArgSource } from "./ArgSource"

type Props = { instance: Instance; component: Component; problems: Problem[] }

/** The args that the form has a field for: the component's, and any stray one, so that it can be removed. */
const argNames = (instance: Instance, component: Component) => [
  ...new Set([...Object.keys(component.args), ...Object.keys(instance.args)]),
]

/** The paths whose problems are shown at a field, and so need no other place. */
export const formPaths = (instance: Instance, component: Component) => [
  ...argNames(instance, component).map((name) => fieldPath("args", name)),
  ...Object.keys(component.inputs).map((name) => fieldPath("inputs", name)),
  ...Object.keys(component.secrets).map((name) => fieldPath("secrets", name)),
]

function WireRows({ wires }: { wires: Wire[] }) {
  const { store, edit } = useOpenProject()
  const cut = (wire: Wire) => edit(remove(store.getState().instances ?? new Map(), [], [wire]))
  const pathOf = (wire: Wire) =>
    wire.via === "argsFrom" && own(store.getState().instances?.get(wire.target)?.argsFrom, wire.name)?.path
  return wires.map((wire) => (
    <div key={wireId(wire)} className="wire-row">
      <Cable />
      <code className="clip">{[wire.source, wire.output, pathOf(wire)].filter(Boolean).join(".")}</code>
      <button type="button" className="button quiet" onClick={() => cut(wire)}>
        Disconnect
      </button>
    </div>
  ))
}

export function Args({ instance, component, problems }: Props) {
  const { edit } = useOpenProject()
  const names = argNames(instance, component)
  const wires = wiresInto(instance)
  if (names.length === 0) return null
  return (
    <section>
      <h3>Args</h3>
      {names.map((name) => {
        const spec = own(component.args, name)
        const schema = asSchema(spec?.schema)
        const label = textOf(schema, "title") ?? humanize(name)
        const path = fieldPath("args", name)
        const value = own(instance.args, name)
        const set = (next: unknown) => edit({ [instance.id]: { args: { [name]: patchBetween(value, next) } } })
        const into = wires.filter((wire) => wire.via === "argsFrom" && isWithin(wire.name, name))
        return (
          <div key={name} className="field">
            {value === undefined && into.some((wire) => wire.name === name) ? (
              <>
                <div className="field-head">{label}</div>
                <FieldProblems problems={problemsAt(problems, path)} />
              </>
            ) : (
              <Field
                {...{ label, path, schema, value, problems }}
                required={spec?.required}
                onChange={set}
                onRemove={spec ? undefined : () => set(undefined)}
              />
            )}
            <WireRows wires={into} />
            {spec && into.length === 0 && component.kind !== "composite" && (
              <ArgSource id={instance.id} arg={name} label={label} />
            )}
          </div>
        )
      })}
    </section>
  )
}

export function Inputs({ instance, component, problems }: Props) {
  const library = useLibrary()
  const inputs = Object.entries(component.inputs)
  const wires = wiresInto(instance)
  if (inputs.length === 0) return null
  return (
    <section>
      <h3>Inputs</h3>
      {inputs.map(([name, spec]) => {
        const into = wires.filter((wire) => wire.via === "inputs" && wire.name === name)
        return (
          <div key={name} className="field" style={tint(entityColor(library, spec.entity))}>
            <div className="field-head">
              <span>{spec.title ?? humanize(name)}</span>
              <span className="entity">{entityTitle(library, spec.entity)}</span>
            </div>
            <WireRows wires={into} />
            <div className="field-notes">
              <FieldProblems problems={problemsAt(problems, fieldPath("inputs", name))} />
              {into.length === 0 && <p>Not wired. Drag from an output to this port on the card.</p>}
            </div>
          </div>
        )
      })}
    </section>
  )
}

import { use } from "react"
import type { Component, Instance, Problem } from "../api/types"
import { CollapsibleFields } from "../form/CollapsibleFields"
import { IsCurrentContext, ReadOnlyContext } from "../form/DraftInput"
import { Field, FieldProblems, PluginFormContext, problemsAt, WiringContext } from "../form/Field"
import { getOwn, jsonEqual, patchBetween } from "../model/json"
import { entityColor, entityTitle } from "../model/library"
import { parsePath, withoutPath } from "../model/renameInstance"
import { asSchema, stringKeyword } from "../model/schema"
import { fieldPath, humanize, isWithin } from "../model/values"
import { removeEdit, type Wire, wireId, wiresInto } from "../model/wires"
import { focusArg } from "../store/impact"
import { useOpenProject } from "../store/project"
import { useLibrary } from "../store/workspace"
import { tintStyle } from "../ui/tint"
import { SourcePicker, SourceRow } from "./SourcePicker"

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
  return wires.map((wire) => (
    <SourceRow
      key={wireId(wire)}
      source={{ instanceId: wire.source, output: wire.output ?? "" }}
      onDisconnect={() => edit(removeEdit(store.getState().instances ?? new Map(), [], [wire]))}
    />
  ))
}

export function Args({ instance, component, problems }: Props) {
  const { store, edit } = useOpenProject()
  const { id, args, argsFrom = {} } = instance
  const names = argNames(instance, component)
  if (names.length === 0) return null
  const keyOf = (path: string) => path.slice("args.".length)

  function wire(path: string, place: "own" | "within") {
    const key = keyOf(path)
    const source = getOwn(argsFrom, key)
    const cut = () => edit({ [id]: { argsFrom: { [key]: null } } })
    return source && <SourceRow key={key} source={source} into={place === "own" ? undefined : key} onDisconnect={cut} />
  }
  function picker(path: string, label: string, close: () => void) {
    // One place cannot have both a value and a wire.
    const freed = patchBetween(args, withoutPath(args, parsePath(keyOf(path))))
    const connect = (source: unknown) => edit({ [id]: { args: freed, argsFrom: { [keyOf(path)]: source } } })
    return <SourcePicker id={id} label={label} onPick={connect} onClose={close} />
  }
  const paths = Object.keys(argsFrom).map((key) => `args.${key}`)

  return (
    <section>
      <h3>Args</h3>
      <WiringContext value={{ paths, wire, picker: component.kind === "composite" ? undefined : picker }}>
        <PluginFormContext value={Boolean(component.plugin)}>
          <CollapsibleFields
            label="Args"
            entries={names.map((name) => {
              const spec = getOwn(component.args, name)
              const schema = asSchema(spec?.schema)
              const value = getOwn(args, name)
              const set = (next: unknown) => edit({ [id]: { args: { [name]: patchBetween(value, next) } } })
              function isCurrent() {
                const now = store.getState().instances?.get(id)
                return (
                  now !== undefined &&
                  jsonEqual(getOwn(now.args, name), value) &&
                  jsonEqual(now.argsFrom ?? {}, argsFrom)
                )
              }
              const path = fieldPath("args", name)
              const inUse = value != null || paths.some((wired) => isWithin(wired, path))
              const important = inUse || Boolean(spec?.required) || problemsAt(problems, path).length > 0
              const node = (
                <IsCurrentContext key={name} value={isCurrent}>
                  <div
                    className="arg"
                    onFocusCapture={() => focusArg(component.kind === "composite" ? undefined : { key: id, arg: name })}
                    onBlurCapture={() => focusArg(undefined)}
                  >
                    <Field
                      {...{ schema, value, problems }}
                      label={stringKeyword(schema, "title") ?? humanize(name)}
                      path={path}
                      required={spec?.required}
                      onChange={set}
                      onRemove={spec ? undefined : () => set(undefined)}
                    />
                  </div>
                </IsCurrentContext>
              )
              return { name, about: stringKeyword(schema, "description"), important, node }
            })}
          />
        </PluginFormContext>
      </WiringContext>
    </section>
  )
}

export function Inputs({ instance, component, problems }: Props) {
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

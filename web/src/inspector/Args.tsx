import { use } from "react"
import type { Component, Instance, Problem } from "../api/types"
import { CollapsibleFields } from "../form/CollapsibleFields"
import { IsCurrentContext, PluginFormContext, WiringContext } from "../form/contexts"
import { Field } from "../form/Field"
import { problemsAt } from "../form/FieldProblems"
import { getOwn, jsonEqual, patchBetween } from "../model/json"
import { fieldPath, isWithin, parsePath, withoutPath } from "../model/paths"
import { asSchema, stringKeyword } from "../model/schema"
import { humanize } from "../model/text"
import { focusArg } from "../store/impact"
import { useOpenProject } from "../store/project"
import { SourcePicker, SourceRow } from "./SourcePicker"

export type ComponentFormProps = { instance: Instance; component: Component; problems: Problem[] }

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

export function Args({ instance, component, problems }: ComponentFormProps) {
  const { store, edit } = useOpenProject()
  const isSameCard = use(IsCurrentContext)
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
                  isSameCard() &&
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

import type { Instance } from "../api/types"
import type { Edit, Instances } from "./blueprint"
import { isObject, type JsonObject, own, patchBetween, same, withField } from "./json"

/** The names and indexes in a path that `fieldPath` spelled. */
export const stepsOf = (path: string): (string | number)[] =>
  [...path.matchAll(/\[(\d+|"(?:[^"\\]|\\.)*")\]|[^.[]+/g)].map(([name, inner]) => (inner ? JSON.parse(inner) : name))

/** `value` with nothing at a path, to make room for a wire. A list keeps the place. */
export function without(value: unknown, [step, ...rest]: (string | number)[]): unknown {
  if (step === undefined) return undefined
  if (Array.isArray(value)) return value.map((item, index) => (index === step ? (without(item, rest) ?? null) : item))
  return isObject(value) ? withField(value, String(step), without(own(value, String(step)), rest)) : value
}

function following(instance: Instance, from: string, to: string): Instance {
  const ref = (wire: unknown): unknown => {
    if (Array.isArray(wire)) return wire.map(ref)
    return isObject(wire) && wire.instanceId === from ? { ...wire, instanceId: to } : wire
  }
  const maps = (["inputs", "argsFrom", "secretsFrom"] as const).flatMap((via) => {
    const wires = instance[via]
    return wires ? [[via, Object.fromEntries(Object.entries(wires).map(([name, wire]) => [name, ref(wire)]))]] : []
  })
  const dependsOn = instance.dependsOn?.map((id) => (id === from ? to : id))
  return { ...instance, ...Object.fromEntries(maps), ...(dependsOn && { dependsOn }) }
}

/** Gives an instance a new id, with the wires from it. `origin` is where its records lie now. */
export function changeId(instances: Instances, instance: Instance, to: string, origin: Instance["movedFrom"]): Edit {
  const { id, name, args, inputs, movedFrom: _, ...rest } = instance
  const moved = {
    ...rest,
    ...(name !== id && { name }),
    ...(Object.keys(args).length > 0 && { args }),
    ...(Object.keys(inputs).length > 0 && { inputs }),
    ...(origin !== to && { movedFrom: origin }),
  }
  const users = [...instances.values()].flatMap((user) => {
    const next = following(user, id, to)
    return user.id === id || same(user, next) ? [] : [[user.id, patchBetween(user, next) as JsonObject] as const]
  })
  return { [to]: moved, ...Object.fromEntries(users), [id]: null }
}

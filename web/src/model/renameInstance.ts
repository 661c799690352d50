import type { Instance } from "../api/types"
import type { Instances } from "./blueprint"
import { isObject } from "./json"

function withRenamedSource(instance: Instance, from: string, to: string): Instance {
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

/** Changes an instance's id, in the wires from it too. A name that equals the id changes with it. */
export function renameInstance(instances: Instances, from: string, to: string): Instances {
  return new Map(
    [...instances.values()].map((instance) => {
      const next = withRenamedSource(instance, from, to)
      if (instance.id !== from) return [instance.id, next]
      return [to, { ...next, id: to, name: next.name === from ? to : next.name }]
    }),
  )
}

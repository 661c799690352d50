import type { Instance } from "../api/types"
import type { Instances } from "./blueprint"
import { isObject } from "./json"

/** By id, what stands for an instance in this page for as long as it exists. Ids are changed and reused; a uid is not. */
export type Uids = ReadonlyMap<string, string>

/** New ids by old ones. They apply all at once, so two may swap. */
export type Renames = ReadonlyMap<string, string>

export const idsByUid = (uids: Uids) => new Map([...uids].map(([id, uid]) => [uid, id]))

export function renamesBetween(before: Uids, after: Uids): Renames {
  const ids = idsByUid(after)
  const renames = [...before].map(([id, uid]) => [id, ids.get(uid) ?? id] as const)
  return new Map(renames.filter(([from, to]) => from !== to))
}

/** The key of an instance, or of a child of one, after `renames`. */
export const renameKey = (key: string, renames: Renames) => key.replace(/^[^.]+/, (id) => renames.get(id) ?? id)

/** Changes an instance's id and those of its sources. A name that equals the id changes with it. */
export function renameInstance(instance: Instance, renames: Renames): Instance {
  const renamed = (id: string) => renames.get(id) ?? id
  const ref = (wire: unknown): unknown => {
    if (Array.isArray(wire)) return wire.map(ref)
    const isWire = isObject(wire) && typeof wire.instanceId === "string" && !wire.project
    return isWire ? { ...wire, instanceId: renamed(String(wire.instanceId)) } : wire
  }
  const maps = (["inputs", "argsFrom", "secretsFrom"] as const).flatMap((via) => {
    const wires = instance[via]
    return wires ? [[via, Object.fromEntries(Object.entries(wires).map(([name, wire]) => [name, ref(wire)]))]] : []
  })
  const [id, dependsOn] = [renamed(instance.id), instance.dependsOn?.map(renamed)]
  const name = instance.name === instance.id ? id : instance.name
  return { ...instance, id, name, ...Object.fromEntries(maps), ...(dependsOn && { dependsOn }) }
}

export function renameInstances(instances: Instances, renames: Renames): Instances {
  if (renames.size === 0) return instances
  const renamed = [...instances.values()].map((instance) => renameInstance(instance, renames))
  return new Map(renamed.map((instance) => [instance.id, instance]))
}

import type { Instance, Position } from "../api/types"
import { type Edit, type Instances, uniqueId } from "./blueprint"
import { isObject, type JsonObject } from "./json"

const isEmpty = (value: unknown) => value == null || (typeof value === "object" && Object.keys(value).length === 0)

/** An instance as a blueprint holds it. A copy is a new thing, so it has no `movedFrom`. */
export function serializeInstance({ id, type, name, position, movedFrom: _, ...rest }: Instance): JsonObject {
  const fields = { type, name: name === id ? undefined : name, position, ...rest }
  // Every other flag is false by default.
  const isDefault = (key: string, value: unknown) => isEmpty(value) || (value === false && key !== "mark")
  return Object.fromEntries(Object.entries(fields).filter(([key, value]) => !isDefault(key, value)))
}

/**
 * The edit that adds copies of `originals` at `places`. A wire between two of them runs between their copies,
 * one from an instance of the project or from another project is kept, and one from anything else is dropped. A copy
 * shares nothing.
 */
export function cloneInstances(
  originals: Instance[],
  places: ReadonlyMap<string, Position>,
  project: Instances,
  isTaken: (id: string) => boolean,
): Edit {
  const ids = new Map(originals.filter(({ id }) => !isTaken(id)).map(({ id }) => [id, id]))
  const given = new Set(ids.values())
  for (const { id } of originals.filter((original) => !ids.has(original.id))) {
    const fresh = uniqueId(id.replace(/-\d{1,3}$/, ""), (other) => isTaken(other) || given.has(other))
    ids.set(id, fresh)
    given.add(fresh)
  }
  const source = (id: string) => ids.get(id) ?? (project.has(id) ? id : undefined)
  function rewire(ref: unknown) {
    if (!isObject(ref) || typeof ref.instanceId !== "string" || ref.project) return ref
    const instanceId = source(ref.instanceId)
    return instanceId && { ...ref, instanceId }
  }
  function rewired<T extends object>(wires: T | undefined) {
    const entries = Object.entries(wires ?? {}).map(([name, refs]) => {
      return [name, Array.isArray(refs) ? refs.map(rewire).filter(Boolean) : rewire(refs)] as const
    })
    return Object.fromEntries(entries.filter(([, refs]) => !isEmpty(refs))) as T
  }
  return Object.fromEntries(
    originals.map((original) => {
      const id = ids.get(original.id) ?? original.id
      const named = original.name !== original.id
      const copy = {
        ...original,
        id,
        name: named ? original.name + (id === original.id ? "" : " copy") : id,
        position: places.get(original.id),
        inputs: rewired(original.inputs),
        argsFrom: rewired(original.argsFrom),
        secretsFrom: rewired(original.secretsFrom),
        share: undefined,
        dependsOn: original.dependsOn?.flatMap((other) => source(other) ?? []),
      }
      return [id, serializeInstance(copy)]
    }),
  )
}

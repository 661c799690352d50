import type { Instance } from "../api/types"
import { type JsonObject, jsonEqual, mergePatch } from "./json"
import { allWires, removeEdit } from "./wires"

export type Instances = ReadonlyMap<string, Instance>

/** A merge patch over a project's instances: an absent id is created, and null deletes. */
export type Edit = Record<string, JsonObject | null>

/** A deleted instance takes the wires from it along. */
export function applyEdit(instances: Instances, edit: Edit): Instances {
  const next = new Map(instances)
  for (const [id, patch] of Object.entries(edit)) {
    // The args of a new instance are no patch, and keep their nulls.
    const merged = mergePatch(next.get(id), patch) as Partial<Instance> | null
    if (merged && patch?.args && !next.has(id)) merged.args = patch.args as Instance["args"]
    if (merged?.type) next.set(id, { id, name: id, args: {}, inputs: {}, ...merged, type: merged.type })
    else next.delete(id)
  }
  const gone = new Set(Object.keys(edit).filter((id) => instances.has(id) && !next.has(id)))
  if (gone.size === 0) return next
  const dangling = allWires(next).filter((wire) => gone.has(wire.source))
  return applyEdit(next, removeEdit(next, [], dangling))
}

/**
 * `fresh`, with the old objects for the instances that did not change, so that their cards do not render. It is `old`
 * itself if nothing changed, not even the order, so that the graph is not rebuilt.
 */
export function keepUnchanged<T>(old: ReadonlyMap<string, T>, fresh: ReadonlyMap<string, T>): ReadonlyMap<string, T> {
  const kept = [...fresh].map(([id, instance]) => {
    const before = old.get(id)
    return [id, before && jsonEqual(before, instance) ? before : instance] as const
  })
  const isSame = old.size === fresh.size && [...old].every(([id, it], at) => kept[at]?.[0] === id && kept[at][1] === it)
  return isSame ? old : new Map(kept)
}

/** Turns `wanted` into a valid id, with a numeric suffix if it is taken. */
export function uniqueId(wanted: string, isTaken: (id: string) => boolean): string {
  const stem = wanted.replace(/[^\w-]/g, "-").slice(0, 56) || "instance"
  let id = stem
  for (let n = 2; isTaken(id); n++) id = `${stem}-${n}`
  return id
}

/** An id such as `certificate` or `certificate-2` for a new `tls.certificate`. */
export const uniqueIdForType = (type: string, isTaken: (id: string) => boolean) =>
  uniqueId(type.split(".").at(-1) ?? "", isTaken)

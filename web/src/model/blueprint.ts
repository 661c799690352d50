import type { Instance } from "../api/types"
import { type JsonObject, mergePatch, patchBetween, same, withField } from "./json"
import { allWires, remove } from "./wires"

export type Instances = ReadonlyMap<string, Instance>

/** A merge patch over a project's instances: an absent id is created, and null deletes. */
export type Edit = Record<string, JsonObject | null>

/** What the server will make of an edit, near enough to show until it answers. */
export function applyEdit(instances: Instances, edit: Edit): Instances {
  const next = new Map(instances)
  for (const [id, patch] of Object.entries(edit)) {
    const merged = mergePatch(next.get(id), patch) as Partial<Instance> | null
    if (merged?.type) next.set(id, { id, name: id, args: {}, inputs: {}, ...merged, type: merged.type })
    else next.delete(id)
  }
  const gone = new Set(Object.keys(edit).filter((id) => instances.has(id) && !next.has(id)))
  if (gone.size === 0) return next
  const loose = allWires(next).filter((wire) => gone.has(wire.source))
  return applyEdit(next, remove(next, [], loose))
}

/** With every map there, so that a patch names the wires that it takes out, and spares those added since. */
const spelledOut = (instance: Instance | undefined) =>
  instance && withField({ argsFrom: {}, secretsFrom: {}, ...instance }, "id", undefined)

/** The edit that turns `from` into `to`. */
export function editBetween(from: Instances, to: Instances): Edit {
  const ids = [...new Set([...from.keys(), ...to.keys()])].filter((id) => !same(from.get(id), to.get(id)))
  const patches = ids.map((id) => [id, patchBetween(spelledOut(from.get(id)), spelledOut(to.get(id)))] as const)
  return Object.fromEntries(patches.filter(([, patch]) => !same(patch, {}))) as Edit
}

/** `fresh`, with the old objects for the instances that did not change, so that their cards do not render. */
export function keepUnchanged(old: Instances, fresh: Instances): Instances {
  return new Map(
    [...fresh].map(([id, instance]) => {
      const before = old.get(id)
      return [id, before && same(before, instance) ? before : instance]
    }),
  )
}

/** `wanted`, made fit for an id, with a number after it if it is taken. */
export function freeName(wanted: string, isTaken: (id: string) => boolean): string {
  const stem = wanted.replace(/[^\w-]/g, "-").slice(0, 56) || "instance"
  let id = stem
  for (let n = 2; isTaken(id); n++) id = `${stem}-${n}`
  return id
}

/** An id such as `certificate` or `certificate-2` for a new `tls.certificate`. */
export const freeId = (type: string, isTaken: (id: string) => boolean) =>
  freeName(type.split(".").at(-1) ?? "", isTaken)

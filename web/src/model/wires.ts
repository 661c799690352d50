import type { Component, Instance, OutputRef, SharedOutput } from "../api/types"
import type { Edit, Instances } from "./blueprint"
import { transitiveClosure } from "./graph"
import { getOwn, type JsonObject } from "./json"
import { entityTitle, isAssignable, type Library } from "./library"

/**
 * A dependency of `target` on `source`, which is `PROJECT/ID` if it is in another project. `via` is the field of the
 * target instance that declares it.
 */
export type Wire = { source: string; target: string } & (
  | { via: "inputs" | "argsFrom" | "secretsFrom"; name: string; output: string }
  | { via: "dependsOn"; name?: undefined; output?: undefined }
)

export type Port = { id: string; side: "inputs" | "outputs"; name: string }

export const sourceOf = ({ project, instanceId }: Pick<OutputRef, "project" | "instanceId">) =>
  project ? `${project}/${instanceId}` : instanceId

export const isRemote = (source: string) => source.includes("/")

/** The inverse of `sourceOf`. */
export function refTo(source: string): { project?: string; instanceId: string } {
  const slash = source.indexOf("/")
  return slash < 0 ? { instanceId: source } : { project: source.slice(0, slash), instanceId: source.slice(slash + 1) }
}

export const findShared = (shared: SharedOutput[], source: string, output: string | undefined) =>
  shared.find((it) => sourceOf(it) === source && it.output === output)

export const refsOf = (instance: Instance | undefined, input: string): OutputRef[] =>
  [getOwn(instance?.inputs, input) ?? []].flat()

export const wireId = (wire: Wire) => JSON.stringify([wire.source, wire.output, wire.target, wire.via, wire.name])

export function wiresInto(instance: Instance): Wire[] {
  const target = instance.id
  const wires: Wire[] = (instance.dependsOn ?? []).map((source) => ({ via: "dependsOn", source, target }))
  for (const via of ["inputs", "argsFrom", "secretsFrom"] as const) {
    for (const [name, refs] of Object.entries(instance[via] ?? {})) {
      for (const ref of [refs].flat()) {
        if ("instanceId" in ref) wires.push({ via, name, source: sourceOf(ref), output: ref.output, target })
      }
    }
  }
  return wires
}

export const allWires = (instances: Instances) => [...instances.values()].flatMap(wiresInto)

/** The instances that a wire from `start` may not reach without closing a cycle, its own included. */
export function cyclicEnds(instances: Instances, start: Port): Set<string> {
  return transitiveClosure(allWires(instances), start.side === "outputs" ? "upstream" : "downstream")([start.id])
}

/**
 * For a wire dragged from `start`, returns a function that says why a port refuses it, or undefined if it fits. The
 * server validates again.
 */
export function connectionValidator(
  library: Library,
  instances: Instances,
  start: Port,
  shared: SharedOutput[] = [],
): (end: Port) => string | undefined {
  const cyclic = cyclicEnds(instances, start)
  const componentOf = (port: Port) => library.components.get(instances.get(port.id)?.type ?? "")
  return (end) => {
    if (end.side === start.side) return "A wire runs from an output to an input."
    const [from, to] = start.side === "outputs" ? [start, end] : [end, start]
    const output = getOwn(componentOf(from)?.outputs, from.name) ?? findShared(shared, from.id, from.name)
    const input = getOwn(componentOf(to)?.inputs, to.name)
    if (!output?.entity || !input) return "That port is not in the library."
    if (!isAssignable(library, output.entity, input.entity)) {
      const [wanted, given] = [input.entity, output.entity].map((entity) => entityTitle(library, entity))
      return `“${to.name}” takes ${wanted}, and this wire carries ${given}.`
    }
    if (output.multiple && !input.multiple) return `“${to.name}” takes one value, and this wire carries several.`
    if (cyclic.has(end.id)) return "This wire would close a cycle."
    const refs = refsOf(instances.get(to.id), to.name)
    return refs.some((ref) => sourceOf(ref) === from.id && ref.output === from.name)
      ? "These ports are already wired."
      : undefined
  }
}

/**
 * The port of `component` that best fits a wire from `start`. An exact entity match is preferred to a compatible one.
 */
export function bestMatchingPort(library: Library, instances: Instances, start: Port, component: Component) {
  const ports: Component["inputs" | "outputs"] | undefined = library.components.get(
    instances.get(start.id)?.type ?? "",
  )?.[start.side]
  const near = getOwn<{ entity: string; multiple: boolean }>(ports, start.name)
  if (!near) return undefined
  const side: Port["side"] = start.side === "outputs" ? "inputs" : "outputs"
  const fitting = Object.entries(component[side]).flatMap(([name, far]) => {
    const [output, input] = side === "inputs" ? [near, far] : [far, near]
    if (!isAssignable(library, output.entity, input.entity) || (output.multiple && !input.multiple)) return []
    return { side, name, exact: far.entity === near.entity }
  })
  return fitting.find((port) => port.exact) ?? fitting[0]
}

/** The edit that adds a wire. It is appended to a `multiple` input, and replaces the wire of any other. */
export function connectEdit(library: Library, instances: Instances, from: Port, to: Port): Edit {
  const target = instances.get(to.id)
  const ref = { ...refTo(from.id), output: from.name }
  const old = refsOf(target, to.name)
  // A merge patch would keep the project of the wire that is replaced.
  const single = old.some(({ project }) => project) ? { project: null, ...ref } : ref
  const multiple = getOwn(library.components.get(target?.type ?? "")?.inputs, to.name)?.multiple
  return { [to.id]: { inputs: { [to.name]: multiple ? [...old, ref] : single } } }
}

/** Removes instances and wires in one edit. The server removes the wires from a deleted instance. */
export function removeEdit(instances: Instances, ids: string[], wires: Wire[]): Edit {
  const edit = new Map<string, JsonObject | null>(ids.map((id) => [id, null]))
  const gone = new Set(ids)
  const cut = new Set(wires.map(wireId))
  const orNull = <T>(list: T[]) => (list.length ? list : null)
  for (const wire of wires) {
    const target = instances.get(wire.target)
    if (!target || gone.has(wire.target) || gone.has(wire.source)) continue
    const stays = (other: Wire) => !cut.has(wireId(other)) && !gone.has(other.source)
    const patch = edit.get(target.id) ?? {}
    if (wire.via === "dependsOn") {
      patch.dependsOn = orNull((target.dependsOn ?? []).filter((source) => stays({ ...wire, source })))
    } else {
      const refs = wire.via === "inputs" ? refsOf(target, wire.name) : []
      const left = refs.filter((ref) => stays({ ...wire, source: sourceOf(ref), output: ref.output }))
      patch[wire.via] = { ...(patch[wire.via] as JsonObject | undefined), [wire.name]: orNull(left) }
    }
    edit.set(target.id, patch)
  }
  return Object.fromEntries(edit)
}

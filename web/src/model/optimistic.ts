import type { Instance } from "../api/types"
import { uniqueId } from "./blueprint"
import { addedIds, type Blueprint, type EditStep, mapSections } from "./editSteps"
import { getOwn, type JsonObject, jsonEqual, mergePatch, patchBetween } from "./json"
import { idsByUid, renameInstance, renameInstances, renamesBetween, type Uids } from "./renameInstance"

function applyRename(blueprint: Blueprint, uid: string | undefined, to: string): Blueprint {
  const from = idsByUid(blueprint.uids).get(uid ?? "")
  if (from === undefined || blueprint.instances.has(to)) return blueprint
  const instances = renameInstances(blueprint.instances, new Map([[from, to]]))
  return { ...blueprint, instances, uids: new Map([...blueprint.uids].map(([id, it]) => [id === from ? to : id, it])) }
}

/**
 * A step's instances under the ids that they have in `blueprint`, less those that it no longer has. One that the step
 * adds gets another id if its own is taken.
 */
function follow(step: EditStep, { instances, uids }: Blueprint) {
  const [renames, present] = [new Map(renamesBetween(step.uids, uids)), new Set(uids.values())]
  const given = new Set(addedIds(step))
  for (const id of [...given].filter((id) => instances.has(id))) {
    const stem = id.replace(/-\d{1,3}$/, "")
    const free = uniqueId(stem, (other) => other === stem || instances.has(other) || given.has(other))
    renames.set(id, free)
    given.add(free)
  }
  const isGone = (id: string) =>
    step.before.instances.has(id) && step.uids.has(id) && !present.has(step.uids.get(id) ?? "")
  const sideOf = (side: "before" | "after") => {
    const kept = new Map([...step[side].instances].filter(([id]) => !isGone(id)))
    return { ...step[side], instances: renameInstances(kept, renames) }
  }
  const added = [...step.uids].filter(([id]) => step.after.instances.has(id) && !step.before.instances.has(id))
  return {
    before: sideOf("before"),
    after: sideOf("after"),
    added: added.map(([id, uid]) => [renames.get(id) ?? id, uid] as const),
  }
}

/** Approximates the server's merge of a step, to show until it answers. */
export function applyOptimistically(blueprint: Blueprint, step: EditStep): Blueprint {
  if (step.rename) return applyRename(blueprint, step.uids.get(step.rename.from), step.rename.to)
  type Entries<T> = ReadonlyMap<string, T>
  function changed<T>(now: Entries<T> = new Map(), was: Entries<T> = new Map(), wanted: Entries<T> = new Map()) {
    if (was.size + wanted.size === 0) return now
    const next = new Map(now)
    for (const id of was.keys()) if (!wanted.has(id)) next.delete(id)
    for (const [id, entry] of wanted) {
      if (!was.has(id)) next.set(id, entry)
      else if (now.has(id)) next.set(id, mergePatch(now.get(id), patchBetween(was.get(id), entry)) as T)
    }
    return next
  }
  const { before, after, added } = follow(step, blueprint)
  const sections = mapSections(changed, blueprint, before, after)
  return { ...sections, uids: new Map([...blueprint.uids, ...added].filter(([id]) => sections.instances.has(id))) }
}

/** An instance, and the uids of the ids in it. */
type Version = { instance: Instance; uids: Uids }

/** The server may give a new card another name or position. This rebases an unsent step on what it saved. */
export function rebaseOnAdded(step: EditStep, sent: Version, saved: Version) {
  const inStep = ({ instance, uids }: Version) => renameInstance(instance, renamesBetween(uids, step.uids))
  const was = inStep(sent)
  if (step.uids.get(was.id) !== sent.uids.get(sent.instance.id)) return
  const patch = Object.entries(patchBetween(was, inStep(saved)) ?? {})
  for (const side of ["before", "after"] as const) {
    const entry: JsonObject | undefined = step[side].instances.get(was.id)
    if (!entry) continue
    const untouched = patch.filter(([name]) => jsonEqual(getOwn(entry, name), getOwn<unknown>(was, name)))
    const adjusted = mergePatch(entry, Object.fromEntries(untouched)) as Instance
    step[side] = { ...step[side], instances: new Map(step[side].instances).set(was.id, adjusted) }
  }
}

import type { Annotation, Changes, EditResult, Instance } from "../api/types"
import { type Edit, type Instances, uniqueId } from "./blueprint"
import { getOwn, type JsonObject, jsonEqual, mergePatch, patchBetween } from "./json"
import { renameInstance } from "./renameInstance"
import { pluralize } from "./text"
import { allWires } from "./wires"

export type Annotations = ReadonlyMap<string, Annotation>

/** All that a blueprint holds. */
export type Blueprint = { instances: Instances; frames: Annotations; notes: Annotations }

export const EMPTY_BLUEPRINT: Blueprint = { instances: new Map(), frames: new Map(), notes: new Map() }

/** One undoable edit: the entries that it touches, before and after. The server merges it against `before`. */
export type EditStep = {
  before: Blueprint
  after: Blueprint
  rename?: { from: string; to: string } | undefined
  added?: Changes["added"]
  cut?: Changes["cut"]
  onClash?: Changes["onClash"]
}

type Entries<T> = ReadonlyMap<string, T>

/** Builds a blueprint by calling `build` on the same section of each of `sources`. */
function mapSections(
  build: <T extends object>(...sections: Entries<T>[]) => Entries<T>,
  ...sources: Blueprint[]
): Blueprint {
  return {
    instances: build(...sources.map(({ instances }) => instances)),
    frames: build(...sources.map(({ frames }) => frames)),
    notes: build(...sources.map(({ notes }) => notes)),
  }
}

/** A merge patch over frames or notes. */
export function applyToAnnotations(annotations: Annotations, edit: Edit | undefined): Annotations {
  if (!edit) return annotations
  const next = new Map(annotations)
  for (const [id, patch] of Object.entries(edit)) {
    if (patch) next.set(id, { text: "", ...(mergePatch(next.get(id), patch) as Partial<Annotation>) })
    else next.delete(id)
  }
  return next
}

export function stepBetween(before: Blueprint, after: Blueprint): EditStep {
  const differing = <T>(one: Entries<T> = new Map(), other: Entries<T> = new Map()) =>
    new Map([...one].filter(([id, entry]) => !jsonEqual(entry, other.get(id))))
  return { before: mapSections(differing, before, after), after: mapSections(differing, after, before) }
}

export const isEmptyStep = ({ before, after, rename }: EditStep) =>
  !rename && [before, after].flatMap(Object.values).every(({ size }) => size === 0)

export const invertStep = ({ before, after, rename }: EditStep): EditStep => ({
  before: after,
  after: before,
  rename: rename && { from: rename.to, to: rename.from },
})

/** Approximates the server's merge of a step, to show until it answers. */
export function applyOptimistically(blueprint: Blueprint, { before, after, rename }: EditStep): Blueprint {
  if (rename) return { ...blueprint, instances: renameInstance(blueprint.instances, rename.from, rename.to) }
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
  return mapSections(changed, blueprint, before, after)
}

/** For an entry that exists before and after, only the fields that differ are sent. */
export function toApiChanges({ before, after, added = "new", cut = null, onClash = "refuse" }: EditStep): Changes {
  const fields = (entry: JsonObject | undefined, other: JsonObject | undefined) =>
    entry
      ? Object.fromEntries(
          Object.entries(entry).filter(([name, it]) => name !== "id" && !jsonEqual(it, getOwn(other, name))),
        )
      : null
  function deltas(section: keyof Blueprint) {
    const [was, wanted]: Entries<JsonObject>[] = [before[section], after[section]]
    const ids = new Set([...before[section].keys(), ...after[section].keys()])
    return Object.fromEntries(
      [...ids].map((id) => {
        const [old, next] = [was?.get(id), wanted?.get(id)]
        return [id, { before: fields(old, next), after: fields(next, old) }]
      }),
    )
  }
  return { instances: deltas("instances"), frames: deltas("frames"), notes: deltas("notes"), added, cut, onClash }
}

/** The step that brings back those of `removed` that `step` changes. */
export function restoreStep({ before, after }: EditStep, removed: ReadonlySet<string>): EditStep {
  const gone = <T>(was: Entries<T> = new Map(), wanted: Entries<T> = new Map()) =>
    new Map([...was].filter(([id]) => wanted.has(id) && removed.has(id)))
  return { before: EMPTY_BLUEPRINT, after: mapSections(gone, before, after), added: "restored" }
}

/** The server may give a new card another name or position. This rebases the unsent steps on what it saved. */
export function rebaseOnAdded(steps: EditStep[], sent: Instance, saved: Instance) {
  const patch = patchBetween(sent, saved)
  const adjusted = (entry: JsonObject) => {
    const untouched = Object.entries(patch ?? {}).filter(([name]) =>
      jsonEqual(getOwn(entry, name), getOwn<unknown>(sent, name)),
    )
    return mergePatch(entry, Object.fromEntries(untouched)) as Instance
  }
  for (const step of steps) {
    for (const side of ["before", "after"] as const) {
      const entry = step[side].instances.get(saved.id)
      if (entry) step[side] = { ...step[side], instances: new Map(step[side].instances).set(saved.id, adjusted(entry)) }
    }
  }
}

/** Changes an id in unsent steps, and returns every rename that this needed. */
export function rebaseOnRename(steps: EditStep[], from: string, to: string): { from: string; to: string }[] {
  const adds = (id: string) => steps.some(({ before, after }) => after.instances.has(id) && !before.instances.has(id))
  // A card that was added later under the same id has to make way.
  const aside = (id: string) => id === from || id === to || adds(id)
  const changes = adds(to)
    ? [
        { from: to, to: uniqueId(from, aside) },
        { from, to },
      ]
    : [{ from, to }]
  for (const change of changes) {
    for (const step of steps) {
      for (const side of ["before", "after"] as const) {
        step[side] = { ...step[side], instances: renameInstance(step[side].instances, change.from, change.to) }
      }
      if (step.rename?.from === change.from) step.rename = { ...step.rename, from: change.to }
    }
  }
  return changes
}

/** Names what a step removes, for the toast that offers Undo. */
export function describeRemoval({ before, after }: EditStep): string | undefined {
  const [card, ...others] = [...before.instances.values()].filter(({ id }) => !after.instances.has(id))
  if (card) return others.length ? pluralize(others.length + 1, "card") : `“${card.name}”`
  const [frames, notes] = [before.frames.size - after.frames.size, before.notes.size - after.notes.size]
  const wires = allWires(before.instances).length - allWires(after.instances).length
  const lost = Object.entries({ frame: frames, note: notes, wire: wires }).find(([, number]) => number > 0)
  return lost && pluralize(lost[1], lost[0])
}

export function withResult({ instances, frames, notes }: Blueprint, result: EditResult): Blueprint {
  const next = new Map([...instances, ...Object.entries(result.instances)])
  for (const id of result.removed) next.delete(id)
  return { instances: next, ...(result.annotations ? asMaps(result.annotations) : { frames, notes }) }
}

export const asMaps = ({ frames, notes }: NonNullable<EditResult["annotations"]>) => ({
  frames: new Map(Object.entries(frames)),
  notes: new Map(Object.entries(notes)),
})

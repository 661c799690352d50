import type { Annotation, Changes, EditResult, Problem } from "../api/types"
import type { Edit, Instances } from "./blueprint"
import { getOwn, type JsonObject, jsonEqual, mergePatch } from "./json"
import type { Uids } from "./renameInstance"
import { pluralize } from "./text"
import { allWires } from "./wires"

export type Annotations = ReadonlyMap<string, Annotation>

type Sections = { instances: Instances; frames: Annotations; notes: Annotations }

/** All that a blueprint holds. */
export type Blueprint = Sections & { uids: Uids }

export const EMPTY_BLUEPRINT: Blueprint = { instances: new Map(), frames: new Map(), notes: new Map(), uids: new Map() }

/** One undoable edit: the entries that it touches, before and after. The server merges it against `before`. */
export type EditStep = {
  before: Sections
  after: Sections
  /** The instances that its ids stood for when it was made. */
  uids: Uids
  rename?: { from: string; to: string } | undefined
  added?: Changes["added"]
  cut?: Changes["cut"]
  onClash?: Changes["onClash"]
}

type Entries<T> = ReadonlyMap<string, T>

/** Builds a blueprint by calling `build` on the same section of each of `sources`. */
export function mapSections(
  build: <T extends object>(...sections: Entries<T>[]) => Entries<T>,
  ...sources: Sections[]
): Sections {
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
  return {
    before: mapSections(differing, before, after),
    after: mapSections(differing, after, before),
    uids: after.uids,
  }
}

export const isEmptyStep = ({ before, after, rename }: EditStep) =>
  !rename && [before, after].every(({ instances, frames, notes }) => instances.size + frames.size + notes.size === 0)

export const addedIds = ({ before, after }: EditStep) =>
  [...after.instances.keys()].filter((id) => !before.instances.has(id))

export const invertStep = ({ before, after, uids, rename }: EditStep): EditStep => ({
  before: after,
  after: before,
  uids: rename ? new Map([[rename.to, uids.get(rename.from) ?? ""]]) : uids,
  rename: rename && { from: rename.to, to: rename.from },
})

/** For an entry that exists before and after, only the fields that differ are sent. */
export function toApiChanges({ before, after, added = "new", cut = null, onClash = "refuse" }: EditStep): Changes {
  const fields = (entry: JsonObject | undefined, other: JsonObject | undefined) =>
    entry
      ? Object.fromEntries(
          Object.entries(entry).filter(([name, it]) => name !== "id" && !jsonEqual(it, getOwn(other, name))),
        )
      : null
  function deltas(section: keyof Sections) {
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
function restoreStep({ before, after, uids }: EditStep, removed: ReadonlySet<string>): EditStep {
  const gone = <T>(was: Entries<T> = new Map(), wanted: Entries<T> = new Map()) =>
    new Map([...was].filter(([id]) => wanted.has(id) && removed.has(id)))
  return { before: EMPTY_BLUEPRINT, after: mapSections(gone, before, after), uids, added: "restored" }
}

/** The steps that settle the conflicts of `step` in favour of one side. `now` are the uids of the cards on show. */
export function resolutionSteps(step: EditStep, problems: Problem[], side: "mine" | "theirs", now: Uids): EditStep[] {
  if (side === "theirs") return [{ ...step, onClash: side }]
  const keysAt = (at?: string) => problems.flatMap(({ key, field }) => (key && (field ?? undefined) === at ? key : []))
  // The user has confirmed that these cards, which the server could not recognise, are the ones that were meant.
  const confirmed = [...now].filter(([id]) => keysAt("id").includes(id))
  if (confirmed.length > 0) return [{ ...step, uids: new Map([...step.uids, ...confirmed]) }]
  const present = new Set(now.values())
  const removed = keysAt().filter((id) => !present.has(step.uids.get(id) ?? ""))
  return [restoreStep(step, new Set(removed)), { ...step, onClash: side }]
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

/** `uids` are those of the result's instances. */
export function withResult(blueprint: Blueprint, result: EditResult, uids: Uids): Blueprint {
  const instances = new Map([...blueprint.instances, ...Object.entries(result.instances)])
  for (const id of result.removed) instances.delete(id)
  const kept = [...blueprint.uids, ...uids].filter(([id]) => instances.has(id))
  return { ...blueprint, instances, uids: new Map(kept), ...(result.annotations && asMaps(result.annotations)) }
}

export const asMaps = ({ frames, notes }: NonNullable<EditResult["annotations"]>) => ({
  frames: new Map(Object.entries(frames)),
  notes: new Map(Object.entries(notes)),
})

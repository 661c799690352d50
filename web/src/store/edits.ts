import type { StoreApi } from "zustand"
import { ApiError, api, messageOf } from "../api/client"
import type { EditResult, Problem } from "../api/types"
import { applyEdit, type Edit, keepUnchanged } from "../model/blueprint"
import { own } from "../model/json"
import {
  applyToAnnotations,
  changesOf,
  type Drawing,
  followAdded,
  followId,
  inverse,
  isEmpty,
  NOTHING,
  preview,
  restoring,
  type Step,
  stepBetween,
} from "../model/steps"
import { count } from "../model/values"
import { allWires } from "../model/wires"
import { renameCard } from "./board"
import { notify, offerUndo, report } from "./notices"
import { untilAnswered } from "./patience"
import type { ProjectData } from "./project"
import { loadProjects } from "./workspace"

/** An edit that was not written, because someone else has changed the same thing. */
export type EditClash = { id: string; causes: string[]; settle: (side: "mine" | "theirs") => void }

/** `step` shows it at once. `undo` is what the server needs, and comes with its answer to the edit. */
type Reversal = { step: Step; undo?: string | null | undefined }

/** What an edit holds beside its changes to the instances. */
export type More = { frames?: Edit; notes?: Edit } & Pick<Step, "added" | "cut">

const UNDO_DEPTH = 200

// `randomUUID` is missing on plain HTTP.
export const randomId = () => crypto.getRandomValues(new Uint32Array(4)).join("-")

const withId = (key: string, rename: Step["rename"]) =>
  key.replace(/^[^.]+/, (id) => (id === rename?.from ? rename.to : id))

/** What a step removes, in words. */
function loss({ before, after }: Step): string | undefined {
  const [card, ...others] = [...before.instances.values()].filter(({ id }) => !after.instances.has(id))
  if (card) return others.length ? count(others.length + 1, "card") : `“${card.name}”`
  const [frames, notes] = [before.frames.size - after.frames.size, before.notes.size - after.notes.size]
  const wires = allWires(before.instances).length - allWires(after.instances).length
  const lost = Object.entries({ frame: frames, note: notes, wire: wires }).find(([, number]) => number > 0)
  return lost && count(lost[1], lost[0])
}

function withResult({ instances, frames, notes }: Drawing, result: EditResult): Drawing {
  const next = new Map([...instances, ...Object.entries(result.instances)])
  for (const id of result.removed) next.delete(id)
  return { instances: next, ...(result.annotations ? asMaps(result.annotations) : { frames, notes }) }
}

const asMaps = ({ frames, notes }: NonNullable<EditResult["annotations"]>) => ({
  frames: new Map(Object.entries(frames)),
  notes: new Map(Object.entries(notes)),
})

/** Keeps the blueprint in a project's store: as the server has it, with the edits that are on their way. */
export function createEditor(name: string, store: StoreApi<ProjectData>) {
  let saved = NOTHING
  const pending: Step[] = []
  const undos: Reversal[] = []
  const redos: Reversal[] = []
  /** The keys that requests other than edits are waiting to use. */
  const awaited = new Set<{ key: string }>()
  let lastRenamed: Step["rename"]
  // Reads and writes of the blueprint take turns, so an old answer never hides a newer edit.
  let queue = Promise.resolve()
  let reloadQueued = false

  function shown(): Drawing {
    const { instances = saved.instances, frames, notes } = store.getState()
    return { instances, frames, notes }
  }

  function publish(changedFrom: ProjectData["changedFrom"] = "here") {
    const [old, fresh] = [shown(), pending.reduce(preview, saved)]
    store.setState({
      changedFrom,
      instances: keepUnchanged(old.instances, fresh.instances),
      frames: keepUnchanged(old.frames, fresh.frames),
      notes: keepUnchanged(old.notes, fresh.notes),
    })
  }

  function reload() {
    if (reloadQueued) return
    reloadQueued = true
    queue = queue.then(async () => {
      reloadQueued = false
      try {
        const [instances, annotations] = await Promise.all([api.instances(name), api.annotations(name)])
        saved = { instances: new Map(Object.entries(instances)), ...asMaps(annotations) }
        store.setState({ unreadable: undefined })
      } catch (error) {
        store.setState({ unreadable: messageOf(error) })
        // The session or the project may be gone. Any other failure is already shown.
        loadProjects().catch(() => undefined)
      }
      publish("elsewhere")
    })
  }

  function follow(from: string, to: string, since: Reversal[]) {
    const changes = followId(pending, from, to)
    for (const change of changes) {
      for (const { step } of since) followId([step], change.from, change.to)
      for (const held of awaited) held.key = withId(held.key, change)
      lastRenamed = change
      renameCard(change.from, change.to)
    }
  }

  function showClash(step: Step, id: string, problems: Problem[]) {
    const causes = problems.map(({ message }) => message)
    function settle(onClash: "mine" | "theirs") {
      store.setState(({ clashes }) => ({ clashes: clashes.filter((other) => other.id !== id) }))
      if (onClash === "mine")
        make(restoring(step, new Set(problems.flatMap(({ key, field }) => (key && !field ? key : [])))))
      make({ ...step, onClash })
    }
    store.setState(({ clashes }) => ({ clashes: [...clashes, { id, causes, settle }] }))
  }

  /** Shows a step at once, and puts its inverse on `history`. Both are taken back if the server refuses. */
  function send(step: Step, history: Reversal[], reversed?: Reversal) {
    const [reversal, id]: [Reversal, string] = [{ step: inverse(step) }, randomId()]
    history.push(reversal)
    if (history.length > UNDO_DEPTH) history.shift()
    offerUndo(undefined)
    pending.push(step)
    if (step.rename) renameCard(step.rename.from, step.rename.to)
    publish()
    queue = queue.then(async () => {
      const change = step.rename ? { rename: step.rename } : { change: changesOf(step) }
      const edit = reversed ? reversed.undo && { undo: reversed.undo } : change
      let result: EditResult | undefined
      try {
        if (edit) result = await untilAnswered(() => api.edit(name, { id, edit }))
      } catch (error) {
        const clashes = error instanceof ApiError && error.code === "stale_edit" ? error.problems : []
        offerUndo(undefined)
        if (reversed) notify(`That edit was not ${history === redos ? "undone" : "redone"}: ${messageOf(error)}.`)
        else if (clashes.length > 0) showClash(step, id, clashes)
        else if (step.rename) notify(`The id was not changed: ${messageOf(error)}.`)
        else report(error)
        if (step.rename) follow(step.rename.to, step.rename.from, history.slice(history.indexOf(reversal) + 1))
      }
      pending.shift()
      reversal.undo = result?.undo
      const at = history.indexOf(reversal)
      for (const [from, to] of Object.entries(result?.ids ?? {})) follow(from, to, at < 0 ? [] : history.slice(at))
      for (const [said, sent] of step.after.instances) {
        const added = !step.before.instances.has(said) && own(result?.instances, own(result?.ids, said) ?? said)
        if (added) followAdded(pending, { ...sent, id: added.id }, added)
      }
      if (!reversal.undo && at >= 0) history.splice(at, 1)
      if (result) saved = withResult(saved, result)
      publish()
    })
  }

  function make(step: Step) {
    if (isEmpty(step)) return
    redos.length = 0
    send(step, undos)
    const lost = loss(step)
    if (lost) offerUndo({ message: `Removed ${lost}.`, undo })
  }

  /** A reversal that cannot be made is dropped, so that the ones before it can still be reached. */
  function travel(from: Reversal[], to: Reversal[]) {
    const reversal = from.pop()
    if (reversal) send(reversal.step, to, reversal)
  }

  const undo = () => travel(undos, redos)

  return {
    reload,
    /** Makes one edit from merge patches over the instances, and in `more` over the frames and the notes. */
    edit(change: Edit, more: More = {}) {
      if (Object.keys({ ...change, ...more }).length === 0) return
      const before = shown()
      const [frames, notes] = [
        applyToAnnotations(before.frames, more.frames),
        applyToAnnotations(before.notes, more.notes),
      ]
      make({
        ...stepBetween(before, { instances: applyEdit(before.instances, change), frames, notes }),
        added: more.added,
        cut: more.cut,
      })
    },
    rename: (from: string, to: string) => make({ before: NOTHING, after: NOTHING, rename: { from, to } }),
    undo,
    redo: () => travel(redos, undos),
    /** Takes in an edit that the server has made itself. */
    madeElsewhere(result: EditResult) {
      redos.length = 0
      offerUndo(undefined)
      undos.push({ step: { before: NOTHING, after: NOTHING }, undo: result.undo })
      reload()
    },
    /** Resolves when the edits made so far have been answered. */
    settled: () => queue,
    /** Sends a request about an instance between the edits before it and those after, with the key that it has then. */
    inTurn(key: string, request: (key: string) => Promise<unknown>) {
      // A field that closes because its card has got another id still saves under the old one.
      const isStale = lastRenamed && !shown().instances.has(lastRenamed.from)
      const held = { key: isStale ? withId(key, lastRenamed) : key }
      awaited.add(held)
      const answered = queue.then(async () => void (await untilAnswered(() => request(held.key))))
      queue = answered.catch(() => undefined).then(() => void awaited.delete(held))
      return answered
    },
  }
}

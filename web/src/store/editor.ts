import type { StoreApi } from "zustand"
import { api, hasCode, messageOf, type Subject, UnreachableError } from "../api/client"
import { retryWhile } from "../api/retry"
import type { EditResult, Problem } from "../api/types"
import { applyEdit, type Edit, type Instances, keepUnchanged } from "../model/blueprint"
import {
  addedIds,
  applyToAnnotations,
  asMaps,
  type Blueprint,
  describeRemoval,
  type EditStep,
  EMPTY_BLUEPRINT,
  invertStep,
  isEmptyStep,
  resolutionSteps,
  stepBetween,
  toApiChanges,
  withResult,
} from "../model/editSteps"
import { createIdentities } from "../model/identities"
import { getOwn } from "../model/json"
import { applyOptimistically, rebaseOnAdded } from "../model/optimistic"
import { idsByUid } from "../model/renameInstance"
import type { ProjectData } from "./project"
import { createQueue } from "./queue"
import { notify, notifyError, offerUndo } from "./toasts"
import { loadProjects } from "./workspace"

/** An edit that was not written, because someone else changed the same thing. The API calls this a clash. */
export type EditConflict = { id: string; causes: string[]; resolve: (side: "mine" | "theirs") => void }

/**
 * `step` is the optimistic inverse. `undo` is the text that the server needs to revert the edit, and arrives with its
 * answer.
 */
type UndoEntry = { step: EditStep; undo?: string | null | undefined }

/** What an edit holds beside its changes to the instances. */
export type EditExtras = { frames?: Edit; notes?: Edit } & Pick<EditStep, "added" | "cut">

const UNDO_DEPTH = 200

/** For this long after an edit, a read of the whole blueprint waits, so that it does not hold up the impact marks. */
const RELOAD_DELAY_MS = 150

// `randomUUID` is missing on plain HTTP.
export const randomId = () => crypto.getRandomValues(new Uint32Array(4)).join("-")

const NO_CHANGE = { before: EMPTY_BLUEPRINT, after: EMPTY_BLUEPRINT, uids: EMPTY_BLUEPRINT.uids }

/** Keeps the blueprint in a project's store: the server's version, with the pending edits applied optimistically. */
export function createEditor(name: string, store: StoreApi<ProjectData>) {
  let saved = EMPTY_BLUEPRINT
  const pending: EditStep[] = []
  const undos: UndoEntry[] = []
  const redos: UndoEntry[] = []
  const identities = createIdentities()
  // Reads and writes of the blueprint run one at a time, so that an old answer never hides a newer edit.
  const queue = createQueue()
  let reloadQueued = false
  let lastEditAt = Number.NEGATIVE_INFINITY

  function shown(): Blueprint {
    const { instances = saved.instances, frames, notes, uids } = store.getState()
    return { instances, frames, notes, uids }
  }

  function publish(changedFrom: ProjectData["changedFrom"] = "here") {
    const [old, fresh] = [shown(), pending.reduce(applyOptimistically, saved)]
    store.setState({
      changedFrom,
      uids: keepUnchanged(old.uids, fresh.uids),
      instances: keepUnchanged(old.instances, fresh.instances),
      frames: keepUnchanged(old.frames, fresh.frames),
      notes: keepUnchanged(old.notes, fresh.notes),
    })
  }

  async function read(): Promise<Blueprint> {
    const { instances, annotations, identities: byId } = await api.contents(name)
    return {
      instances: new Map(Object.entries(instances)),
      ...asMaps(annotations),
      uids: identities.read(byId, saved.uids),
    }
  }

  function reload() {
    if (reloadQueued) return
    reloadQueued = true
    queue.run(async () => {
      reloadQueued = false
      try {
        saved = await read()
        store.setState({ unreadable: undefined })
      } catch (error) {
        store.setState({ unreadable: messageOf(error) })
        // The session or the project may be gone. Any other failure is already shown.
        loadProjects().catch(() => undefined)
      }
      publish("elsewhere")
    })
  }

  /** Holds a request back while the server cannot be reached, or a text editor has left the blueprint unreadable. */
  function persist<T>(request: () => Promise<T>) {
    function isTransient(error: unknown) {
      if (!hasCode(error, "broken_blueprint")) return error instanceof UnreachableError
      store.setState({ unreadable: error.message })
      reload()
      return true
    }
    return retryWhile(isTransient, async (isRetry) => {
      // This renews the identities after a restart, and keeps futile writes out of the audit log.
      if (isRetry) await read()
      return request()
    })
  }

  function showConflict(step: EditStep, id: string, problems: Problem[]) {
    const causes = problems.map(({ message }) => message)
    function resolve(side: "mine" | "theirs") {
      store.setState(({ conflicts }) => ({ conflicts: conflicts.filter((other) => other.id !== id) }))
      for (const next of resolutionSteps(step, problems, side, shown().uids)) commit(next)
    }
    store.setState(({ conflicts }) => ({ conflicts: [...conflicts, { id, causes, resolve }] }))
    reload()
  }

  /** The blueprint after a step, for which `result` is the answer. Later pending steps are rebased on it. */
  async function accept(step: EditStep, result: EditResult): Promise<Blueprint> {
    const patched = withResult(saved, result, identities.read(result.identities))
    // Where ids have changed hands, the result is too little to tell which card is which.
    const fresh = Object.keys(result.ids).length > 0 ? await read().catch(() => patched) : patched
    for (const id of addedIds(step)) {
      const [sent, added] = [step.after.instances.get(id), getOwn(result.instances, getOwn(result.ids, id) ?? id)]
      if (!sent || !added) continue
      for (const later of pending.slice(1))
        rebaseOnAdded(later, { instance: sent, uids: step.uids }, { instance: added, uids: fresh.uids })
    }
    return fresh
  }

  /** Shows a step at once, and puts its inverse on `history`. Both are taken back if the server refuses. */
  function send(step: EditStep, history: UndoEntry[], reverts?: { entry: UndoEntry; putBack: () => void }) {
    const [entry, id]: [UndoEntry, string] = [{ step: invertStep(step) }, randomId()]
    history.push(entry)
    if (history.length > UNDO_DEPTH) history.shift()
    pending.push(step)
    lastEditAt = performance.now()
    async function write() {
      const undo = reverts?.entry.undo
      if (reverts) return undo ? api.edit(name, { id, edit: { undo } }) : undefined
      const edit = step.rename ? { rename: step.rename } : { change: toApiChanges(step) }
      const result = await api.edit(name, { id, edit, identities: identities.namedBy(step) })
      identities.bindAdded(step, result)
      return result
    }
    queue.run(async () => {
      try {
        const result = await persist(write)
        entry.undo = result?.undo
        if (result) saved = await accept(step, result)
      } catch (error) {
        offerUndo(undefined)
        // An entry that no longer fits the blueprint is dropped, so that earlier ones can still be reached.
        if (!hasCode(error, "stale_edit", "invalid")) reverts?.putBack()
        if (reverts) notify(`That edit was not ${history === redos ? "undone" : "redone"}: ${messageOf(error)}.`)
        else if (hasCode(error, "stale_edit") && error.problems.length > 0) showConflict(step, id, error.problems)
        else if (step.rename) notify(`The id was not changed: ${messageOf(error)}.`)
        else notifyError(error)
      }
      pending.shift()
      if (!entry.undo && history.includes(entry)) history.splice(history.indexOf(entry), 1)
      publish()
    })
    // With the request sent first, the server works on the edit while the page draws it.
    offerUndo(undefined)
    publish()
  }

  function commit(step: EditStep) {
    if (isEmptyStep(step)) return
    redos.length = 0
    send(step, undos)
    const lost = describeRemoval(step)
    if (lost) offerUndo({ message: `Removed ${lost}.`, undo })
  }

  /** Commits the step from `instances` to what `change` makes of them. Returns the uids of the cards that it adds. */
  function commitPatch(instances: Instances, change: Edit, extras: EditExtras): string[] {
    const before = { ...shown(), instances }
    const added = Object.keys(change).filter((id) => !instances.has(id))
    const uids = new Map(added.map((id) => [id, identities.newUid()]))
    const after = {
      instances: applyEdit(instances, change),
      frames: applyToAnnotations(before.frames, extras.frames),
      notes: applyToAnnotations(before.notes, extras.notes),
      uids: new Map([...before.uids, ...uids]),
    }
    commit({ ...stepBetween(before, after), added: extras.added, cut: extras.cut })
    return [...uids.values()]
  }

  /** Undoes or redoes one edit. */
  function stepHistory(from: UndoEntry[], to: UndoEntry[]) {
    const [entry, at] = [from.pop(), from.length]
    if (entry) send(entry.step, to, { entry, putBack: () => from.splice(at, 0, entry) })
  }

  const undo = () => stepHistory(undos, redos)

  return {
    reload() {
      const wait = lastEditAt + RELOAD_DELAY_MS - performance.now()
      if (wait > 0) setTimeout(reload, wait)
      else reload()
    },
    /** Makes one edit from merge patches over the instances, and in `extras` over the frames and the notes. */
    edit(change: Edit, extras: EditExtras = {}) {
      if (Object.keys({ ...change, ...extras }).length > 0) commitPatch(shown().instances, change, extras)
    },
    /** Adds instances. One whose id is taken gets another. Returns the ids that they are shown under. */
    add(instances: Edit, extras: EditExtras): string[] {
      const [uids, ids] = [commitPatch(new Map(), instances, extras), idsByUid(shown().uids)]
      return uids.flatMap((uid) => ids.get(uid) ?? [])
    },
    rename: (from: string, to: string) => commit({ ...NO_CHANGE, uids: shown().uids, rename: { from, to } }),
    undo,
    redo: () => stepHistory(redos, undos),
    /** Puts an edit that the server made itself, such as Save as component, on the undo stack. */
    recordServerEdit(result: EditResult) {
      redos.length = 0
      offerUndo(undefined)
      undos.push({ step: NO_CHANGE, undo: result.undo })
      reload()
    },
    /** Resolves when the edits made so far have been answered. */
    settled: queue.settled,
    /** Queues a request about an instance in order with the edits. `uid` is that of the card which `key` lies in. */
    enqueue(key: string, uid: string | undefined, request: (subject: Subject) => Promise<unknown>) {
      const subject = (): Subject => {
        if (uid === undefined) return { key, identity: undefined }
        const id = idsByUid(saved.uids).get(uid)
        return { key: key.replace(/^[^.]+/, (was) => id ?? was), identity: identities.identityOf(uid) }
      }
      return queue.run(async () => void (await persist(() => request(subject()))))
    },
  }
}

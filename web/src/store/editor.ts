import type { StoreApi } from "zustand"
import { ApiError, api, messageOf } from "../api/client"
import { retryWhileUnreachable } from "../api/retry"
import type { EditResult, Problem } from "../api/types"
import { applyEdit, type Edit, keepUnchanged } from "../model/blueprint"
import {
  applyOptimistically,
  applyToAnnotations,
  asMaps,
  type Blueprint,
  describeRemoval,
  type EditStep,
  EMPTY_BLUEPRINT,
  invertStep,
  isEmptyStep,
  rebaseOnAdded,
  rebaseOnRename,
  restoreStep,
  stepBetween,
  toApiChanges,
  withResult,
} from "../model/editSteps"
import { getOwn } from "../model/json"
import { renameCard } from "./canvas"
import type { ProjectData } from "./project"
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

// `randomUUID` is missing on plain HTTP.
export const randomId = () => crypto.getRandomValues(new Uint32Array(4)).join("-")

const renameKey = (key: string, rename: EditStep["rename"]) =>
  key.replace(/^[^.]+/, (id) => (id === rename?.from ? rename.to : id))

/** Keeps the blueprint in a project's store: the server's version, with the pending edits applied optimistically. */
export function createEditor(name: string, store: StoreApi<ProjectData>) {
  let saved = EMPTY_BLUEPRINT
  const pending: EditStep[] = []
  const undos: UndoEntry[] = []
  const redos: UndoEntry[] = []
  /** The instance keys of requests that wait in `enqueue`. A rename updates them. */
  const awaited = new Set<{ key: string }>()
  let lastRenamed: EditStep["rename"]
  // Reads and writes of the blueprint run one at a time, so that an old answer never hides a newer edit.
  let queue = Promise.resolve()
  let reloadQueued = false

  function shown(): Blueprint {
    const { instances = saved.instances, frames, notes } = store.getState()
    return { instances, frames, notes }
  }

  function publish(changedFrom: ProjectData["changedFrom"] = "here") {
    const [old, fresh] = [shown(), pending.reduce(applyOptimistically, saved)]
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

  function rebasePending(from: string, to: string, since: UndoEntry[]) {
    const changes = rebaseOnRename(pending, from, to)
    for (const change of changes) {
      for (const { step } of since) rebaseOnRename([step], change.from, change.to)
      for (const held of awaited) held.key = renameKey(held.key, change)
      lastRenamed = change
      renameCard(change.from, change.to)
    }
  }

  function showConflict(step: EditStep, id: string, problems: Problem[]) {
    const causes = problems.map(({ message }) => message)
    function resolve(onClash: "mine" | "theirs") {
      store.setState(({ conflicts }) => ({ conflicts: conflicts.filter((other) => other.id !== id) }))
      if (onClash === "mine")
        commit(restoreStep(step, new Set(problems.flatMap(({ key, field }) => (key && !field ? key : [])))))
      commit({ ...step, onClash })
    }
    store.setState(({ conflicts }) => ({ conflicts: [...conflicts, { id, causes, resolve }] }))
  }

  /** Shows a step at once, and puts its inverse on `history`. Both are taken back if the server refuses. */
  function send(step: EditStep, history: UndoEntry[], reverts?: UndoEntry) {
    const [entry, id]: [UndoEntry, string] = [{ step: invertStep(step) }, randomId()]
    history.push(entry)
    if (history.length > UNDO_DEPTH) history.shift()
    offerUndo(undefined)
    pending.push(step)
    if (step.rename) renameCard(step.rename.from, step.rename.to)
    publish()
    queue = queue.then(async () => {
      const change = step.rename ? { rename: step.rename } : { change: toApiChanges(step) }
      const edit = reverts ? reverts.undo && { undo: reverts.undo } : change
      let result: EditResult | undefined
      try {
        if (edit) result = await retryWhileUnreachable(() => api.edit(name, { id, edit }))
      } catch (error) {
        const conflicts = error instanceof ApiError && error.code === "stale_edit" ? error.problems : []
        offerUndo(undefined)
        if (reverts) notify(`That edit was not ${history === redos ? "undone" : "redone"}: ${messageOf(error)}.`)
        else if (conflicts.length > 0) showConflict(step, id, conflicts)
        else if (step.rename) notify(`The id was not changed: ${messageOf(error)}.`)
        else notifyError(error)
        if (step.rename) rebasePending(step.rename.to, step.rename.from, history.slice(history.indexOf(entry) + 1))
      }
      pending.shift()
      entry.undo = result?.undo
      const at = history.indexOf(entry)
      for (const [from, to] of Object.entries(result?.ids ?? {}))
        rebasePending(from, to, at < 0 ? [] : history.slice(at))
      for (const [sentId, sent] of step.after.instances) {
        const added =
          !step.before.instances.has(sentId) && getOwn(result?.instances, getOwn(result?.ids, sentId) ?? sentId)
        if (added) rebaseOnAdded(pending, { ...sent, id: added.id }, added)
      }
      if (!entry.undo && at >= 0) history.splice(at, 1)
      if (result) saved = withResult(saved, result)
      publish()
    })
  }

  function commit(step: EditStep) {
    if (isEmptyStep(step)) return
    redos.length = 0
    send(step, undos)
    const lost = describeRemoval(step)
    if (lost) offerUndo({ message: `Removed ${lost}.`, undo })
  }

  /**
   * Undoes or redoes one edit. An entry that the server refuses is dropped, so that earlier ones can still be reached.
   */
  function stepHistory(from: UndoEntry[], to: UndoEntry[]) {
    const entry = from.pop()
    if (entry) send(entry.step, to, entry)
  }

  const undo = () => stepHistory(undos, redos)

  return {
    reload,
    /** Makes one edit from merge patches over the instances, and in `extras` over the frames and the notes. */
    edit(change: Edit, extras: EditExtras = {}) {
      if (Object.keys({ ...change, ...extras }).length === 0) return
      const before = shown()
      const [frames, notes] = [
        applyToAnnotations(before.frames, extras.frames),
        applyToAnnotations(before.notes, extras.notes),
      ]
      commit({
        ...stepBetween(before, { instances: applyEdit(before.instances, change), frames, notes }),
        added: extras.added,
        cut: extras.cut,
      })
    },
    rename: (from: string, to: string) =>
      commit({ before: EMPTY_BLUEPRINT, after: EMPTY_BLUEPRINT, rename: { from, to } }),
    undo,
    redo: () => stepHistory(redos, undos),
    /** Puts an edit that the server made itself, such as Save as component, on the undo stack. */
    recordServerEdit(result: EditResult) {
      redos.length = 0
      offerUndo(undefined)
      undos.push({ step: { before: EMPTY_BLUEPRINT, after: EMPTY_BLUEPRINT }, undo: result.undo })
      reload()
    },
    /** Resolves when the edits made so far have been answered. */
    settled: () => queue,
    /** Queues a request about an instance in order with the edits. It gets the instance's key after any renames. */
    enqueue(key: string, request: (key: string) => Promise<unknown>) {
      // A field that closes because its card has got another id still saves under the old one.
      const isStale = lastRenamed && !shown().instances.has(lastRenamed.from)
      const held = { key: isStale ? renameKey(key, lastRenamed) : key }
      awaited.add(held)
      const answered = queue.then(async () => void (await retryWhileUnreachable(() => request(held.key))))
      queue = answered.catch(() => undefined).then(() => void awaited.delete(held))
      return answered
    },
  }
}

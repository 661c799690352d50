import { createContext, use } from "react"
import { createStore, useStore } from "zustand"
import { api, messageOf } from "../api/client"
import type { Frame } from "../api/types"
import { watch } from "../api/watch"
import { applyEdit, type Edit, editBetween, type Instances, keepUnchanged } from "../model/blueprint"
import { applyFrame, type Live, nothingLive } from "../model/live"
import { changedSince, editOf, leftBy, type Move, type Reversal } from "../model/undo"
import { count } from "../model/values"
import { allWires } from "../model/wires"
import { notify, offerUndo, report } from "./notices"
import { untilAnswered } from "./patience"
import { loadLibrary, loadProjects, onRevoked } from "./workspace"

export type ProjectData = Live & {
  connection: "connecting" | "live" | "lost"
  /** The blueprint, with the edits that are still on their way. Undefined until it has been asked for. */
  instances: Instances | undefined
  /** Why the blueprint cannot be read. `instances` is then the last that could. */
  unreadable: string | undefined
  /** Rises whenever something changes that a plan is made from. */
  revision: number
  /** Where the last change to `instances` came from. */
  changedFrom?: "here" | "elsewhere"
}

export type Project = ReturnType<typeof createProject>

const UNDO_DEPTH = 200

/** The cards that an edit removed, or else the wires, in words. */
function loss(before: Instances, after: Instances): string | undefined {
  const [card, ...others] = [...before.values()].filter(({ id }) => !after.has(id))
  if (card) return others.length ? count(others.length + 1, "card") : `“${card.name}”`
  const wires = allWires(before).length - allWires(after).length
  return wires > 0 ? count(wires, "wire") : undefined
}

/** Finds out if the session or the project is gone, which a socket does not say. Any other failure is already shown. */
const checkProjects = () => loadProjects().catch(() => undefined)

export function createProject(name: string) {
  const store = createStore<ProjectData>(() => ({
    ...nothingLive,
    connection: "connecting",
    instances: undefined,
    unreadable: undefined,
    revision: 0,
  }))
  let saved: Instances = new Map()
  const pending: Edit[] = []
  const undos: Reversal[] = []
  const redos: Reversal[] = []
  // Reads and writes of the blueprint take turns, so an old answer never hides a newer edit.
  let queue = Promise.resolve()
  let reloadQueued = false

  function publish(changedFrom: ProjectData["changedFrom"] = "here") {
    store.setState({ changedFrom, instances: keepUnchanged(shown(), pending.reduce(applyEdit, saved)) })
  }

  function reload() {
    if (reloadQueued) return
    reloadQueued = true
    queue = queue.then(async () => {
      reloadQueued = false
      try {
        saved = new Map(Object.entries(await api.instances(name)))
        store.setState({ unreadable: undefined })
      } catch (error) {
        store.setState({ unreadable: messageOf(error) })
        checkProjects()
      }
      publish("elsewhere")
    })
  }

  const shown = () => store.getState().instances ?? saved

  /** Shows a change at once, and puts its inverse on `history`. Both are taken back if the server refuses. */
  function send(change: Edit, history: Reversal[], move?: Move) {
    const before = shown()
    const after = applyEdit(before, change)
    const back = editBetween(after, before)
    const inverse = { change: back, expected: [leftBy(back, after)], move: move && { from: move.to, to: move.from } }
    if (Object.keys(back).length > 0) history.push(inverse)
    if (history.length > UNDO_DEPTH) history.shift()
    offerUndo(undefined)
    pending.push(change)
    publish()
    queue = queue.then(async () => {
      try {
        // The answer holds only the instances that are new or changed.
        const changed = await untilAnswered(() => api.editInstances(name, change))
        saved = new Map([...applyEdit(saved, change), ...Object.entries(changed)])
        inverse.expected.push(leftBy(back, saved))
      } catch (error) {
        if (history.includes(inverse)) history.splice(history.indexOf(inverse), 1)
        offerUndo(undefined)
        report(error)
      }
      pending.shift()
      publish()
    })
  }

  /** The one way to make a new change to a blueprint. `move` says that it changes an id. */
  function edit(change: Edit, move?: Move) {
    if (Object.keys(change).length === 0) return
    const before = shown()
    redos.length = 0
    send(change, undos, move)
    const lost = loss(before, shown())
    if (lost) offerUndo({ message: `Removed ${lost}.`, undo })
  }

  /** A reversal that cannot be made is dropped, so that the ones before it can still be reached. */
  function travel(from: Reversal[], to: Reversal[]) {
    const reversal = from.pop()
    if (!reversal) return
    const changed = changedSince(reversal, shown())
    if (changed === undefined) return send(editOf(reversal, shown(), store.getState().states), to, reversal.move)
    offerUndo(undefined)
    notify(`That edit was not ${from === undos ? "undone" : "redone"}: “${changed}” has since been changed elsewhere.`)
  }

  const undo = () => travel(undos, redos)

  /** Catches up with operations that ended unseen. A success is news only where another operation was shown. */
  async function recallLatest(shownBefore: boolean) {
    const known = store.getState().operation
    const [last] = (await api.operations(name, { limit: 1 })).operations
    if (!last || last.status === "running" || (last.status === "succeeded" && !shownBefore)) return
    if (store.getState().operation === known) store.setState({ operation: last })
  }

  function onFrame(frame: Frame) {
    const before = store.getState()
    store.setState({ ...applyFrame(before, frame), connection: "live" })
    const tells = (kind: string) => frame.type === "snapshot" || frame.events.some((event) => event.kind === kind)
    if (tells("blueprint") || tells("library")) reload()
    if (["blueprint", "library", "secrets", "operation"].some(tells)) store.setState({ revision: before.revision + 1 })
    if (tells("library")) loadLibrary().catch(report)
    if (frame.type === "snapshot" && !frame.state.currentOperation) recallLatest(!!before.operation).catch(report)
  }

  function onLost() {
    store.setState({ connection: "lost" })
    checkProjects()
  }

  return {
    name,
    store,
    edit,
    undo,
    /** Takes in an edit that the server has made itself, with the edit that undoes it. */
    madeElsewhere(inverse: Edit) {
      redos.length = 0
      offerUndo(undefined)
      const reversal: Reversal = { change: inverse, expected: [] }
      undos.push(reversal)
      reload()
      queue = queue.then(() => void reversal.expected.push(leftBy(inverse, saved)))
    },
    redo: () => travel(redos, undos),
    /** Sends a request after the edits made so far, and ahead of later ones. `settled` waits for it too. */
    inTurn(request: () => Promise<unknown>) {
      const answered = queue.then(async () => void (await untilAnswered(request)))
      queue = answered.catch(() => undefined)
      return answered
    },
    /** Resolves when the edits made so far have been answered. */
    settled: () => queue,
    /** Follows the project until the returned function is called. */
    open: () => watch(name, { onFrame, onLost, onRevoked }),
  }
}

export const ProjectContext = createContext<Project | undefined>(undefined)

export function useOpenProject(): Project {
  const project = use(ProjectContext)
  if (!project) throw new Error("no project is open")
  return project
}

export const useProject = <T>(select: (project: ProjectData) => T) => useStore(useOpenProject().store, select)

export const useInstance = (id: string) => useProject((project) => project.instances?.get(id))

export const useInstanceState = (key: string) => useProject((project) => project.states.get(key))

export const useRunning = () => useProject((project) => project.operation?.status === "running")

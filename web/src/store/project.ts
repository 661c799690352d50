import { createContext, use } from "react"
import { createStore, useStore } from "zustand"
import { api, messageOf } from "../api/client"
import type { Frame } from "../api/types"
import { watch } from "../api/watch"
import { applyEdit, type Edit, editBetween, type Instances, keepUnchanged } from "../model/blueprint"
import { applyFrame, type Live, nothingLive } from "../model/live"
import { count } from "../model/values"
import { allWires } from "../model/wires"
import { offerUndo, report } from "./notices"
import { loadLibrary, loadProjects } from "./workspace"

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
  const undos: Edit[] = []
  const redos: Edit[] = []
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
  function send(change: Edit, history: Edit[], onRefused?: () => void) {
    const before = shown()
    const inverse = editBetween(applyEdit(before, change), before)
    if (Object.keys(inverse).length > 0) history.push(inverse)
    if (history.length > UNDO_DEPTH) history.shift()
    offerUndo(undefined)
    pending.push(change)
    publish()
    queue = queue.then(async () => {
      try {
        // The answer holds only the instances that are new or changed.
        const changed = await api.editInstances(name, change)
        saved = new Map([...applyEdit(saved, change), ...Object.entries(changed)])
      } catch (error) {
        if (history.includes(inverse)) history.splice(history.indexOf(inverse), 1)
        offerUndo(undefined)
        onRefused?.()
        report(error)
      }
      pending.shift()
      publish()
    })
  }

  /** The one way to make a new change to a blueprint. */
  function edit(change: Edit) {
    if (Object.keys(change).length === 0) return
    const before = shown()
    redos.length = 0
    send(change, undos)
    const lost = loss(before, shown())
    if (lost) offerUndo({ message: `Removed ${lost}.`, undo })
  }

  function travel(from: Edit[], to: Edit[]) {
    const change = from.pop()
    if (!change) return
    // An instance that has since been taken out of the file has no fields to put back.
    const possible = Object.entries(change).filter(([id, patch]) => shown().has(id) || patch?.type)
    send(Object.fromEntries(possible), to, () => from.push(change))
  }

  const undo = () => travel(undos, redos)

  async function recallOperation(id: string) {
    const operation = await api.operation(name, id)
    store.setState((now) => ({ operation: now.operation ?? operation }))
  }

  /** A page that opens after an operation broke off still offers to retry it. */
  async function recallUnfinished() {
    const [last] = (await api.operations(name, { limit: 1 })).operations
    if (!last || last.status === "succeeded" || last.status === "running") return
    store.setState((now) => ({ operation: now.operation ?? last }))
  }

  function onFrame(frame: Frame) {
    const before = store.getState()
    store.setState({ ...applyFrame(before, frame), connection: "live" })
    const tells = (kind: string) => frame.type === "snapshot" || frame.events.some((event) => event.kind === kind)
    if (tells("blueprint") || tells("library")) reload()
    if (["blueprint", "library", "secrets", "operation"].some(tells)) store.setState({ revision: before.revision + 1 })
    if (before.connection === "connecting") recallUnfinished().catch(report)
    if (tells("library")) loadLibrary().catch(report)
    // It ended while the socket was down.
    if (before.operation && !store.getState().operation) recallOperation(before.operation.id).catch(report)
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
      undos.push(inverse)
      offerUndo(undefined)
      reload()
    },
    redo: () => travel(redos, undos),
    /** Resolves when the edits made so far have been answered. */
    settled: () => queue,
    /** Follows the project until the returned function is called. */
    open: () => watch(name, { onFrame, onLost }),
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

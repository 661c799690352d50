import { createContext, use } from "react"
import { createStore, useStore } from "zustand"
import { api } from "../api/client"
import type { Frame } from "../api/types"
import { watch } from "../api/watch"
import type { Instances } from "../model/blueprint"
import { type Annotations, EMPTY_BLUEPRINT } from "../model/editSteps"
import type { Uids } from "../model/renameInstance"
import { applyFrame, EMPTY_WATCHED_STATE, isActive, type WatchedState } from "../model/watchedState"
import { createEditor, type EditConflict } from "./editor"
import { loadLibrary } from "./library"
import { onRevoked } from "./session"
import { notifyError } from "./toasts"
import { loadProjects } from "./workspace"

export type ProjectData = WatchedState & {
  connection: "connecting" | "live" | "lost"
  /** The blueprint, with the edits that are still on their way. Undefined until it has been asked for. */
  instances: Instances | undefined
  frames: Annotations
  notes: Annotations
  uids: Uids
  conflicts: EditConflict[]
  /** Why the blueprint cannot be read. `instances` is then the last that could. */
  unreadable: string | undefined
  /** Incremented whenever an input of planning changes. */
  revision: number
  /** Where the last change to `instances` came from. */
  changedFrom?: "here" | "elsewhere"
}

export type Project = ReturnType<typeof createProjectStore>

/** Finds out if the session or the project is gone, which a socket does not say. Any other failure is already shown. */
const checkProjects = () => loadProjects().catch(() => undefined)

export function createProjectStore(name: string) {
  const store = createStore<ProjectData>(() => ({
    ...EMPTY_WATCHED_STATE,
    connection: "connecting",
    instances: undefined,
    frames: EMPTY_BLUEPRINT.frames,
    notes: EMPTY_BLUEPRINT.notes,
    uids: EMPTY_BLUEPRINT.uids,
    conflicts: [],
    unreadable: undefined,
    revision: 0,
  }))
  const { reload, ...editor } = createEditor(name, store)

  /**
   * Loads an operation that ended while the socket was closed. A success is shown only if it replaces one on screen.
   */
  async function loadLastOperation(shownBefore: boolean) {
    const known = store.getState().operations
    const [last] = (await api.operations(name, { limit: 1 })).operations
    if (!last || isActive(last) || (last.status === "succeeded" && !shownBefore)) return
    if (store.getState().operations === known) store.setState({ operations: [last] })
  }

  function onFrame(frame: Frame) {
    const before = store.getState()
    store.setState({ ...applyFrame(before, frame), connection: "live" })
    const hasEvent = (kind: string) => frame.type === "snapshot" || frame.events.some((event) => event.kind === kind)
    if (hasEvent("blueprint") || hasEvent("library")) reload()
    if (["blueprint", "library", "secrets", "operation"].some(hasEvent))
      store.setState({ revision: before.revision + 1 })
    if (hasEvent("library")) loadLibrary().catch(notifyError)
    if (frame.type === "snapshot" && frame.state.operations.length === 0)
      loadLastOperation(before.operations.length > 0).catch(notifyError)
  }

  function onLost() {
    store.setState({ connection: "lost" })
    checkProjects()
  }

  return {
    name,
    store,
    ...editor,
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

/** The uid of the card that a key lies in. An orphan has none. */
export const useCardUid = (key: string) => useProject(({ uids }) => uids.get(key.split(".")[0] ?? key))

export const useInstanceState = (key: string) => useProject((project) => project.states.get(key))

import { useEffect } from "react"
import { create } from "zustand"
import { api } from "../api/client"
import type { EditResult, Inheritance } from "../api/types"
import { getOwn, jsonEqual } from "../model/json"
import { roleDenial } from "../model/roles"
import { useOpenProject, useProject } from "./project"
import { useWorkspace } from "./workspace"

type InheritanceState = {
  /** Of the open project. Undefined until it has been read. */
  inheritance: Inheritance | undefined
  dialog: "compare" | "base" | undefined
}

export const useInheritanceStore = create<InheritanceState>(() => ({ inheritance: undefined, dialog: undefined }))

export const showEnvironmentDialog = (dialog: InheritanceState["dialog"]) => useInheritanceStore.setState({ dialog })

/** Keeps the store in line with the open project's blueprint. */
export function useSyncInheritance() {
  const { name } = useOpenProject()
  const revision = useProject((project) => project.revision)
  useEffect(() => {
    if (revision === 0) return
    let wanted = true
    function show(inheritance: Inheritance) {
      if (wanted && !jsonEqual(inheritance, useInheritanceStore.getState().inheritance))
        useInheritanceStore.setState({ inheritance })
    }
    // The canvas says by itself when the blueprint cannot be read.
    api.inheritance(name).then(show, () => undefined)
    return () => {
      wanted = false
    }
  }, [name, revision])
  useEffect(() => () => useInheritanceStore.setState(useInheritanceStore.getInitialState()), [])
}

export const isAbstract = ({ inheritance } = useInheritanceStore.getState()) => inheritance?.abstract ?? false

export const useIsAbstract = () => useInheritanceStore(isAbstract)

export const useBase = () => useInheritanceStore(({ inheritance }) => inheritance?.extends ?? undefined)

/** Where a card comes from. Undefined in a project that extends none. A card that was only moved is not overridden. */
export const useOrigin = (id: string) =>
  useInheritanceStore(({ inheritance }) => {
    if (!inheritance?.extends || id.includes(".")) return undefined
    if (inheritance.own.includes(id)) return "own"
    const overrides = getOwn(inheritance.overrides, id) ?? []
    return overrides.some(({ path }) => path !== "position" && path !== "movedFrom") ? "overridden" : "inherited"
  })

/** Why the user cannot edit the base. The server also asks for the role on all that extend it. */
export function useBaseDenial() {
  const base = useBase()
  return useWorkspace(({ me }) => base && roleDenial(me, "editor", base))
}

/** Sends an edit that the server works out, after those that are on their way, and puts it on the undo stack. */
export function useServerEdit() {
  const project = useOpenProject()
  return async <T extends { edit: EditResult }>(request: (project: string) => Promise<T>) => {
    await project.settled()
    const answer = await request(project.name)
    if (answer.edit.undo) project.recordServerEdit(answer.edit)
    return answer
  }
}

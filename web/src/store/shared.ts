import { useEffect } from "react"
import { create } from "zustand"
import { api } from "../api/client"
import type { SharedOutput } from "../api/types"
import { jsonEqual } from "../model/json"
import { type Project, useOpenProject, useProject } from "./project"

const NONE: SharedOutput[] = []

const useSharedStore = create<{ of: Project | undefined; outputs: SharedOutput[] }>(() => ({
  of: undefined,
  outputs: NONE,
}))

/** Set while a request is under way, so that all who ask at once share it. */
let loading: { project: Project; revision: number } | undefined

/** A failure keeps the last list: the top bar reports a lost connection, and the server checks each new wire. */
async function load(project: Project, revision: number) {
  if (loading?.project === project && loading.revision === revision) return
  const request = { project, revision }
  loading = request
  const outputs = await api.shared(project.name).catch(() => undefined)
  if (loading !== request) return
  loading = undefined
  if (outputs && !jsonEqual(outputs, sharedWith(project))) useSharedStore.setState({ of: project, outputs })
}

/** The outputs that other projects share with this one, as they were last loaded. */
export const sharedWith = (project: Project, { of, outputs } = useSharedStore.getState()) =>
  of === project ? outputs : NONE

/** Keeps them loaded while it is mounted. Nothing is asked for while no card, field or picker shows them. */
export function useSharedOutputs(): SharedOutput[] {
  const project = useOpenProject()
  const revision = useProject((state) => state.revision)
  useEffect(() => void load(project, revision), [project, revision])
  return useSharedStore((state) => sharedWith(project, state))
}

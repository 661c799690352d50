import { type ReactFlowInstance, useReactFlow } from "@xyflow/react"
import { useMemo } from "react"
import type { Instance, Position } from "../api/types"
import type { Instances } from "../model/blueprint"
import { useCanvasStore } from "../store/canvas"
import { type Project, useOpenProject } from "../store/project"

/** What a command works on: the open project and its React Flow instance. */
export type CanvasContext = { project: Project; flow: ReactFlowInstance }

export function useCanvasContext(): CanvasContext {
  const [project, flow] = [useOpenProject(), useReactFlow()]
  return useMemo(() => ({ project, flow }), [project, flow])
}

export const instancesOf = ({ project }: CanvasContext): Instances => project.store.getState().instances ?? new Map()

/** An orphan's id counts as taken: a new card with that id would take over what is deployed. */
export const isIdTakenIn = (context: CanvasContext) => (id: string) =>
  instancesOf(context).has(id) || context.project.store.getState().states.has(id)

/** The selected instances, each at the place where it is drawn. Orphans are left out. */
export function selectedInstances(context: CanvasContext): (Instance & { position: Position })[] {
  return useCanvasStore.getState().nodes.flatMap(({ id, selected, position }) => {
    const instance = selected && instancesOf(context).get(id)
    return instance ? { ...instance, position } : []
  })
}

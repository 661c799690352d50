import { create } from "zustand"
import type { OperationOptions, OperationType, Rollback, Step } from "../api/types"

export type PlanRequest = {
  type: OperationType
  instanceIds: string[]
  options: OperationOptions
  rollback?: Rollback | null
}

type PanelState = {
  /** What the plan panel plans. */
  request: PlanRequest | undefined
  /** The steps of the plan that is shown, by card. */
  stepsByCard: ReadonlyMap<string, Step[]> | undefined
  /** The tab that the history opens on. */
  history: "Timeline" | "Log" | undefined
  /** The operation that it opens on, if not the newest. */
  historyOf?: string | undefined
}

export const usePanelStore = create<PanelState>(() => ({
  request: undefined,
  stepsByCard: undefined,
  history: undefined,
}))

export const resetPanels = () => usePanelStore.setState(usePanelStore.getInitialState())

export const showHistory = (history: PanelState["history"], historyOf?: string) =>
  usePanelStore.setState({ history, historyOf })

/** Opens the plan of an operation on these keys, or with none on the whole project. `rollback` is for an update. */
export function openPlan(
  type: OperationType,
  instanceIds: string[],
  chosen: OperationOptions = {},
  rollback: Rollback | null = null,
) {
  const all = (type === "destroy" || type === "recreate") && instanceIds.length === 0
  usePanelStore.setState({
    request: { type, instanceIds, options: { ...chosen, ask: true, all }, rollback },
    history: undefined,
  })
}

import { Flame, Play, RefreshCw, RotateCcw } from "lucide-react"
import { create } from "zustand"
import type { Operation, OperationOptions, OperationType, Step } from "../api/types"
import type { DisplayStatus, Tone } from "../model/status"

export const OPERATIONS = {
  update: { icon: Play, title: "Update", doing: "Updating", about: "Make reality match the blueprint" },
  refresh: { icon: RefreshCw, title: "Refresh", doing: "Refreshing", about: "Read what is really there" },
  recreate: { icon: RotateCcw, title: "Recreate", doing: "Recreating", about: "Destroy, then create again" },
  destroy: { icon: Flame, title: "Destroy", doing: "Destroying", about: "Delete what is deployed" },
} satisfies Record<OperationType, unknown>

const STATUS_TONES: Record<Operation["status"], Tone> = {
  running: "busy",
  succeeded: "good",
  failed: "bad",
  cancelled: "warn",
  interrupted: "warn",
}

export function operationStatus({ type, status, cancelling, units }: Operation): DisplayStatus {
  const { title, doing } = OPERATIONS[type]
  if (status === "running") return { tone: "busy", label: cancelling ? `Cancelling the ${type}` : doing }
  const foundDrift = status === "succeeded" && Object.values(units).some(({ effect }) => effect === "drifted")
  if (foundDrift) return { tone: "warn", label: `${title} found drift` }
  return { tone: STATUS_TONES[status], label: `${title} ${status}` }
}

export type PlanRequest = { type: OperationType; instanceIds: string[]; options: OperationOptions }

type PanelState = {
  /** What the plan panel plans. */
  request: PlanRequest | undefined
  /** The steps of the plan that is shown, by card. */
  stepsByCard: ReadonlyMap<string, Step[]> | undefined
  /** The tab that the history opens on. */
  history: "Timeline" | "Log" | undefined
}

export const usePanelStore = create<PanelState>(() => ({
  request: undefined,
  stepsByCard: undefined,
  history: undefined,
}))

export const resetPanels = () => usePanelStore.setState(usePanelStore.getInitialState())

export const showHistory = (history: PanelState["history"]) => usePanelStore.setState({ history })

/** Opens the plan of an operation on these keys, or with none on the whole project. */
export function openPlan(type: OperationType, instanceIds: string[], chosen: OperationOptions = {}) {
  const all = (type === "destroy" || type === "recreate") && instanceIds.length === 0
  usePanelStore.setState({ request: { type, instanceIds, options: { ...chosen, ask: true, all } }, history: undefined })
}

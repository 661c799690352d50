import { Flame, Play, RefreshCw, RotateCcw } from "lucide-react"
import { create } from "zustand"
import type { Operation, OperationOptions, OperationType, Step } from "../api/types"
import type { Standing, Tone } from "../model/status"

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

export function headline({ type, status, cancelling, units }: Operation): Standing {
  const { title, doing } = OPERATIONS[type]
  if (status === "running") return { tone: "busy", label: cancelling ? `Cancelling the ${type}` : doing }
  const foundDrift = status === "succeeded" && Object.values(units).some(({ effect }) => effect === "drifted")
  if (foundDrift) return { tone: "warn", label: `${title} found drift` }
  return { tone: STATUS_TONES[status], label: `${title} ${status}` }
}

export type Request = { type: OperationType; instanceIds: string[]; options: OperationOptions }

type Operating = {
  /** What the plan panel plans. */
  request: Request | undefined
  /** The steps of the plan that is shown, by card. */
  marks: ReadonlyMap<string, Step[]> | undefined
  /** The tab that the history opens on. */
  history: "Timeline" | "Log" | undefined
}

export const useOperating = create<Operating>(() => ({ request: undefined, marks: undefined, history: undefined }))

export const clearOperating = () => useOperating.setState(useOperating.getInitialState())

export const showHistory = (history: Operating["history"]) => useOperating.setState({ history })

/** Opens the plan of an operation on these keys, or with none on the whole project. */
export function review(type: OperationType, instanceIds: string[], chosen: OperationOptions = {}) {
  const all = (type === "destroy" || type === "recreate") && instanceIds.length === 0
  useOperating.setState({ request: { type, instanceIds, options: { ...chosen, ask: true, all } }, history: undefined })
}

import { Flame, Play, RefreshCw, RotateCcw, Undo2, Zap } from "lucide-react"
import type { Operation, OperationType } from "../api/types"
import type { DisplayStatus, Tone } from "../model/status"

export const OPERATIONS = {
  update: { icon: Play, title: "Update", doing: "Updating", about: "Make reality match the blueprint" },
  refresh: { icon: RefreshCw, title: "Refresh", doing: "Refreshing", about: "Read what is really there" },
  recreate: { icon: RotateCcw, title: "Recreate", doing: "Recreating", about: "Destroy, then create again" },
  destroy: { icon: Flame, title: "Destroy", doing: "Destroying", about: "Delete what is deployed" },
  action: { icon: Zap, title: "Action", doing: "Running", about: "Run one of a unit's actions" },
} satisfies Record<OperationType, unknown>

export const ROLLBACK = {
  icon: Undo2,
  title: "Rollback",
  doing: "Rolling back",
  about: "Go back to the last success before the latest change",
}

const STATUS_TONES: Record<Operation["status"], Tone> = {
  queued: "idle",
  running: "busy",
  succeeded: "good",
  failed: "bad",
  cancelled: "warn",
  interrupted: "warn",
}

/** What an operation is called, and what is said while it runs. */
function operationWords({ type, rollback, action, options }: Operation) {
  if (action) return { title: `Action ${action.name}`, doing: `Running ${action.name}` }
  if (options.due) return { title: "Renewal", doing: "Renewing" }
  return rollback ? ROLLBACK : OPERATIONS[type]
}

export function operationStatus(operation: Operation): DisplayStatus {
  const { type, status, cancelling, units } = operation
  const { title, doing } = operationWords(operation)
  if (status === "running") return { tone: "busy", label: cancelling ? `Cancelling the ${type}` : doing }
  const foundDrift = status === "succeeded" && Object.values(units).some(({ effect }) => effect === "drifted")
  if (foundDrift) return { tone: "warn", label: `${title} found drift` }
  return { tone: STATUS_TONES[status], label: `${title} ${status}` }
}

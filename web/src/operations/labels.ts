import { Flame, Play, RefreshCw, RotateCcw, Undo2 } from "lucide-react"
import type { Operation, OperationType } from "../api/types"
import type { DisplayStatus, Tone } from "../model/status"

export const OPERATIONS = {
  update: { icon: Play, title: "Update", doing: "Updating", about: "Make reality match the blueprint" },
  refresh: { icon: RefreshCw, title: "Refresh", doing: "Refreshing", about: "Read what is really there" },
  recreate: { icon: RotateCcw, title: "Recreate", doing: "Recreating", about: "Destroy, then create again" },
  destroy: { icon: Flame, title: "Destroy", doing: "Destroying", about: "Delete what is deployed" },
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

export function operationStatus({ type, status, cancelling, units, rollback }: Operation): DisplayStatus {
  const { title, doing } = rollback ? ROLLBACK : OPERATIONS[type]
  if (status === "running") return { tone: "busy", label: cancelling ? `Cancelling the ${type}` : doing }
  const foundDrift = status === "succeeded" && Object.values(units).some(({ effect }) => effect === "drifted")
  if (foundDrift) return { tone: "warn", label: `${title} found drift` }
  return { tone: STATUS_TONES[status], label: `${title} ${status}` }
}

import { Flame, Play, RefreshCw, RotateCcw } from "lucide-react"
import type { OperationType } from "../api/types"
import { showDialog } from "../store/board"

export const OPERATIONS = {
  update: { icon: Play, title: "Update", doing: "Updating", about: "Make reality match the blueprint" },
  refresh: { icon: RefreshCw, title: "Refresh", doing: "Refreshing", about: "Read what is really there" },
  recreate: { icon: RotateCcw, title: "Recreate", doing: "Recreating", about: "Destroy, then create again" },
  destroy: { icon: Flame, title: "Destroy", doing: "Destroying", about: "Delete what is deployed" },
} satisfies Record<OperationType, unknown>

/** Opens the plan of an operation on these keys, or with none on the whole project. */
export function review(type: OperationType, instanceIds: string[]) {
  const options = { ask: true, all: (type === "destroy" || type === "recreate") && instanceIds.length === 0 }
  showDialog({ kind: "plan", request: { type, instanceIds, options } })
}

import type { InstanceState, UnitRollback, UnitRun } from "../api/types"
import { healthStatus } from "./health"
import { humanize } from "./text"

export type Tone = "idle" | "busy" | "good" | "warn" | "bad"

export type DisplayStatus = { tone: Tone; label: string; detail?: string | undefined }

const BUSY_LABELS = { updating: "Updating", destroying: "Destroying", refreshing: "Refreshing" }

/** The status to show for an instance. Where several apply, the first below wins. */
export function instanceStatus(state: InstanceState | undefined): DisplayStatus {
  if (!state) return { tone: "idle", label: "Not created" }
  const { status, outdated } = state
  if (status === "updating" || status === "destroying" || status === "refreshing") {
    return { tone: "busy", label: BUSY_LABELS[status], detail: state.message ?? undefined }
  }
  // An action that runs says so, and leaves the status as it is.
  if (state.message) return { ...instanceStatus({ ...state, message: null }), detail: state.message }
  if (state.queued) return { tone: "idle", label: "Queued" }
  const runner = state.blockedBy
  if (runner) return { tone: "warn", label: "Blocked", detail: `The runner \`${runner}\` is out of touch` }
  if (status === "error") {
    return { tone: "bad", label: state.orphaned ? "Orphaned, failed" : "Failed", detail: state.error ?? undefined }
  }
  if (state.health?.status === "unhealthy" && !state.orphaned) return healthStatus(state.health)
  if (state.orphaned) return { tone: "warn", label: "Orphaned", detail: "Deployed, but no longer in the blueprint" }
  if (status === "not_created") return { tone: "idle", label: "Not created" }
  const drift = outdated.find((reason) => reason.kind === "drifted" || reason.kind === "child_drifted")
  if (drift) return { tone: "warn", label: "Drifted", detail: drift.message }
  if (outdated[0]) return { tone: "warn", label: "Outdated", detail: outdated[0].message }
  if (state.mayBeOutdated) {
    return { tone: "warn", label: "May be outdated", detail: "Its secrets cannot be opened, and one may have changed" }
  }
  return { tone: "good", label: "Created" }
}

const OUTCOME_TONES = {
  changed: "good",
  unchanged: "idle",
  failed: "bad",
  blocked: "warn",
  cancelled: "warn",
  destroyed: "idle",
  drifted: "warn",
  refreshed: "idle",
} as const

/** How a unit's part in an operation ended, if it has. */
export function rollbackStatus({ outcome }: UnitRollback): DisplayStatus {
  if (outcome === "changed" || outcome === "unchanged") return { tone: "good", label: "Rolled back" }
  return { tone: outcome ? OUTCOME_TONES[outcome] : "warn", label: `Rollback ${outcome ?? "not finished"}` }
}

export function unitOutcome({ outcome, effect }: UnitRun): DisplayStatus | undefined {
  const word = effect ?? outcome
  return word ? { tone: OUTCOME_TONES[word], label: humanize(word) } : undefined
}

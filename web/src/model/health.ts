import type { InstanceHealth, ProjectHealth } from "../api/types"
import type { DisplayStatus, Tone } from "./status"
import { humanize, pluralize } from "./text"

const HEALTH = {
  healthy: { tone: "good", label: "Healthy" },
  unhealthy: { tone: "bad", label: "Unhealthy" },
  unknown: { tone: "idle", label: "Health unknown" },
} as const

export const healthStatus = ({ status, message }: InstanceHealth): DisplayStatus => ({
  ...HEALTH[status],
  detail: message ?? undefined,
})

/** What there is to say about a project, the most pressing first. */
export function healthRows({ units, health, problems, operation, error, abstract }: ProjectHealth): DisplayStatus[] {
  if (error) return [{ tone: "bad", label: "Cannot be read", detail: error }]
  const counts: [Tone, number, string][] = [
    ["bad", units.error, "failed"],
    ["bad", health?.unhealthy ?? 0, "unhealthy"],
    ["busy", units.busy, "busy"],
    ["warn", units.outdated, "outdated"],
    ["idle", units.notCreated, "not created"],
    ["good", units.created - units.outdated, "up to date"],
    ["idle", health?.unknown ?? 0, "of unknown health"],
    ["good", health?.healthy ?? 0, "healthy"],
  ]
  const rows = counts.flatMap(([tone, count, what]) => (count > 0 ? { tone, label: `${count} ${what}` } : []))
  if (problems > 0) rows.unshift({ tone: "bad", label: pluralize(problems, "problem") })
  if (operation) rows.unshift({ tone: "busy", label: `${humanize(operation)} running` })
  return rows.length > 0 ? rows : [{ tone: "idle", label: abstract ? "Abstract" : "Empty" }]
}

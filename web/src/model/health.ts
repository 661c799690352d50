import type { ProjectHealth } from "../api/types"
import type { DisplayStatus, Tone } from "./status"
import { humanize, pluralize } from "./text"

/** What there is to say about a project, the most pressing first. */
export function healthRows({ units, problems, operation, error, abstract }: ProjectHealth): DisplayStatus[] {
  if (error) return [{ tone: "bad", label: "Cannot be read", detail: error }]
  const counts: [Tone, number, string][] = [
    ["bad", units.error, "failed"],
    ["busy", units.busy, "busy"],
    ["warn", units.outdated, "outdated"],
    ["idle", units.notCreated, "not created"],
    ["good", units.created - units.outdated, "up to date"],
  ]
  const rows = counts.flatMap(([tone, count, what]) => (count > 0 ? { tone, label: `${count} ${what}` } : []))
  if (problems > 0) rows.unshift({ tone: "bad", label: pluralize(problems, "problem") })
  if (operation) rows.unshift({ tone: "busy", label: `${humanize(operation)} running` })
  return rows.length > 0 ? rows : [{ tone: "idle", label: abstract ? "Abstract" : "Empty" }]
}

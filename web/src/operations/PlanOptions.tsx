import type { OperationOptions } from "../api/types"
import { openPlan, type PlanRequest } from "../store/panels"

const OPTIONS = {
  refresh: ["Read reality first", "Refreshes before it plans, so that drift is mended too"],
  dependents: ["With dependents", "Also updates all that is downstream of the selection"],
  force: ["Force", "Runs the selection even if it is not outdated"],
  prune: ["Prune orphans", "Destroys what is deployed and no longer in the blueprint"],
  adopt: ["Adopt", "Takes over objects that are already there, and overwrites them where they differ"],
  recover: ["Recover", "Takes back objects that bear this workspace's mark and have no record"],
  noDelete: ["No deletes", "Refuses to delete or replace anything"],
} satisfies Partial<Record<keyof OperationOptions, [string, string]>>

function offered({ type, instanceIds, options }: PlanRequest): (keyof typeof OPTIONS)[] {
  if (type === "recreate") return ["adopt", "recover"]
  if (type !== "update") return []
  if (options.renew) return ["refresh", "noDelete"]
  const onSelection = instanceIds.length > 0 ? (["dependents", "force"] as const) : []
  return ["refresh", ...onSelection, "prune", "adopt", "recover", "noDelete"]
}

export function PlanOptions({ request }: { request: PlanRequest }) {
  const { type, instanceIds, options } = request
  const names = offered(request)
  if (names.length === 0) return null
  return (
    <fieldset className="plan-options" aria-label="Options">
      {names.map((name) => (
        <label key={name} title={OPTIONS[name][1]}>
          <input
            type="checkbox"
            checked={options[name] ?? false}
            onChange={(event) => openPlan(type, instanceIds, { ...options, [name]: event.target.checked })}
          />
          {OPTIONS[name][0]}
        </label>
      ))}
    </fieldset>
  )
}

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
  rollbackOnFailure: [
    "Roll back on failure",
    "After a failure, puts the units that it touched back to their last success",
  ],
  skipActions: ["Skip actions", "Deletes and replaces without running the actions that would come first"],
  allowOlder: ["Allow an older commit", "Runs though the last deployment came from a newer commit"],
} satisfies Partial<Record<keyof OperationOptions, [string, string]>>

const ROLLBACK_OPTIONS = {
  ...OPTIONS,
  prune: [
    "Remove what was added",
    "Removes from the blueprint, and destroys, the instances that were not deployed then",
  ],
}

function offered({ type, instanceIds, options, rollback }: PlanRequest): (keyof typeof OPTIONS)[] {
  if (type === "recreate") return ["adopt", "recover"]
  if (type !== "update") return []
  if (options.renew) return ["refresh", "noDelete"]
  const onSelection = instanceIds.length > 0 ? (["dependents", "force"] as const) : []
  const onFailure = rollback ? [] : (["rollbackOnFailure"] as const)
  return ["refresh", ...onSelection, "prune", "adopt", "recover", "noDelete", ...onFailure]
}

type Props = { request: PlanRequest; isOlder: boolean; notes: string[] | undefined }

export function PlanOptions({ request, isOlder, notes }: Props) {
  const { type, instanceIds, options, rollback } = request
  const hasActions = options.skipActions || notes?.some((note) => note.startsWith("The action "))
  const names = [
    ...offered(request),
    ...(hasActions ? (["skipActions"] as const) : []),
    ...(isOlder ? (["allowOlder"] as const) : []),
  ]
  const words = rollback ? ROLLBACK_OPTIONS : OPTIONS
  if (names.length === 0) return null
  return (
    <fieldset className="plan-options" aria-label="Options">
      {names.map((name) => (
        <label key={name} title={words[name][1]}>
          <input
            type="checkbox"
            checked={options[name] ?? false}
            onChange={(event) => openPlan(type, instanceIds, { ...options, [name]: event.target.checked }, rollback)}
          />
          {words[name][0]}
        </label>
      ))}
    </fieldset>
  )
}

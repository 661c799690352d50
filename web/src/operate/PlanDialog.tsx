import { useCallback, useState } from "react"
import { ApiError, api } from "../api/client"
import type { OperationRequest, Plan } from "../api/types"
import { count } from "../model/values"
import { closeDialog } from "../store/board"
import { useOpenProject } from "../store/project"
import { Callout, Failure } from "../ui/Callout"
import { Modal } from "../ui/Modal"
import { Status } from "../ui/Status"
import { useFetched } from "../ui/useFetched"
import { OPERATIONS } from "./operations"
import { PlanSteps, PlanSummary } from "./PlanSteps"

export function PlanDialog({ request }: { request: OperationRequest }) {
  const { name: project, settled } = useOpenProject()
  const [stale, setStale] = useState<Plan>()
  const [launch, setLaunch] = useState<"waiting" | { error: unknown }>()
  // The plan must include the edit that the click on Update has just ended.
  const fetch = useCallback(() => settled().then(() => api.plan(project, request)), [project, request, settled])
  const { data, error } = useFetched(fetch, stale)
  const plan = data === stale ? undefined : data

  function apply(reviewed: Plan) {
    setLaunch("waiting")
    api.launch(project, { ...request, planId: reviewed.id }).then(closeDialog, (error: unknown) => {
      const outdated = error instanceof ApiError && error.code === "stale_plan"
      if (outdated) setStale(reviewed)
      setLaunch(outdated ? undefined : { error })
    })
  }

  const keys = request.instanceIds ?? []
  const subject = keys.length > 3 ? count(keys.length, "instance") : keys.join(", ") || project
  const harmful = plan?.steps
    .flatMap((step) => [step, ...step.resources])
    .some(({ action }) => action === "destroy" || action === "replace")
  const nothing = request.type === "update" ? "Everything is up to date" : "Nothing here is deployed"
  return (
    <Modal title={`${OPERATIONS[request.type].title} ${subject}`} look="wide" onClose={closeDialog}>
      <div className="modal-body">
        {stale && <Callout tone="warn">The project changed while you were reading. This is the new plan.</Callout>}
        {error !== undefined && <Failure error={error} />}
        {typeof launch === "object" && <Failure error={launch.error} />}
        {!plan && error === undefined && <Status tone="busy" label="Planning…" />}
        {plan?.notes?.map((note) => (
          <Callout key={note} tone="idle">
            {note}
          </Callout>
        ))}
        {plan && (plan.steps.length ? <PlanSteps steps={plan.steps} /> : <Status tone="good" label={nothing} />)}
      </div>
      <div className="modal-foot">
        <PlanSummary steps={plan?.steps ?? []} />
        <button type="button" className="button" onClick={closeDialog}>
          Back
        </button>
        <button
          type="button"
          className={harmful ? "button primary danger" : "button primary"}
          disabled={!plan?.steps.length || launch === "waiting"}
          onClick={() => plan && apply(plan)}
        >
          Apply
        </button>
      </div>
    </Modal>
  )
}

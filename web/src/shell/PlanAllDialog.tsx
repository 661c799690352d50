import { ApiError, api } from "../api/client"
import type { Plans } from "../api/types"
import { MarkdownButton } from "../operations/MarkdownButton"
import { PlanSummary } from "../operations/PlanSteps"
import { navigateToProject } from "../store/workspace"
import { Callout, ErrorCallout } from "../ui/Callout"
import { Modal } from "../ui/Modal"
import { Status } from "../ui/Status"
import { useFetched } from "../ui/useFetched"

/** One project at a time, as on the command line, since a plan may start plugins and programs. */
async function planAll(): Promise<Required<Plans>> {
  const plans: Required<Plans> = { projects: {}, refused: {} }
  for (const { name } of (await api.projects()).filter((project) => !project.abstract)) {
    try {
      plans.projects[name] = await api.plan(name, { type: "update" })
    } catch (error) {
      if (!(error instanceof ApiError)) throw error
      const { code, message: detail, problems } = error
      plans.refused[name] = { type: "about:blank", title: "Refused", status: 422, code, detail, problems }
    }
  }
  return plans
}

export function PlanAllDialog({ onClose }: { onClose: () => void }) {
  const { data: plans, error } = useFetched(planAll)
  return (
    <Modal title="Plan of all projects" onClose={onClose}>
      <div className="modal-body">
        {!plans && error === undefined && <Status tone="busy" label="Planning…" />}
        {error !== undefined && <ErrorCallout error={error} />}
        {Object.entries(plans?.projects ?? {}).map(([name, { steps }]) => (
          <section key={name} aria-label={name} className="row">
            <button type="button" className="button quiet" onClick={() => navigateToProject(name)}>
              <strong>{name}</strong>
            </button>
            {steps.length > 0 ? <PlanSummary steps={steps} /> : <Status tone="good" label="Up to date" />}
            {steps.some((step) => step.error) && <Status tone="bad" label="Would fail" />}
          </section>
        ))}
        {Object.entries(plans?.refused ?? {}).map(([name, { detail }]) => (
          <Callout key={name} tone="bad">{`${name}: ${detail}`}</Callout>
        ))}
      </div>
      <div className="modal-foot">
        <MarkdownButton plans={plans} />
      </div>
    </Modal>
  )
}

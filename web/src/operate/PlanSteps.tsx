import { ArrowRight } from "lucide-react"
import { useState } from "react"
import type { Action, ResourceStep, Step } from "../api/types"
import { groupBy } from "../model/group"
import type { Tone } from "../model/status"
import { brief, count } from "../model/values"
import { useProject } from "../store/project"
import { Callout } from "../ui/Callout"

const TONES: Record<Action, Tone> = {
  create: "good",
  update: "busy",
  replace: "bad",
  destroy: "bad",
  refresh: "idle",
  move: "busy",
  adopt: "warn",
  deferred: "idle",
}

const Badge = ({ action, children }: { action: Action; children?: string }) => (
  <span className="badge" data-tone={TONES[action]}>
    {children ?? action}
  </span>
)

function Resource({ resource }: { resource: ResourceStep }) {
  const { name, type, action, changes, possible, retained, notes = [] } = resource
  return (
    <li>
      <div className="row">
        <Badge action={action}>{retained ? "forget" : possible ? `may ${action}` : action}</Badge>
        <strong className="clip">{name}</strong>
        <code className="muted">{type}</code>
      </div>
      {notes.length > 0 && <p className="muted">{notes.join(" ")}</p>}
      <dl className="changes">
        {changes.map(({ path, before, after }) => (
          <div key={path}>
            <dt>{path}</dt>
            <dd>
              {before !== null && <del>{brief(before)}</del>}
              {before !== null && after !== null && <ArrowRight />}
              {after !== null && <ins>{brief(after)}</ins>}
            </dd>
          </div>
        ))}
      </dl>
    </li>
  )
}

function StepRow({ step }: { step: Step }) {
  const name = useProject(({ states }) => states.get(step.key.replace(/\..*/, ""))?.name)
  // A create or a destroy says it all in its line. What changes in place is what needs reading.
  const [open, setOpen] = useState(step.action === "update" || step.action === "replace" || Boolean(step.error))
  return (
    <details className="disclosure" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Badge action={step.action} />
        <strong className="clip">{name ?? step.key}</strong>
        {name && name !== step.key && <code className="clip">{step.key}</code>}
        <span className="muted">{count(step.resources.length, "resource")}</span>
      </summary>
      {open && (
        <div className="step">
          {step.error && <Callout tone="bad">{step.error}</Callout>}
          <p className="muted">{step.reasons.map((reason) => reason.message).join("\n")}</p>
          <ul>
            {step.resources.map((resource) => (
              <Resource key={`${resource.name} ${resource.action}`} resource={resource} />
            ))}
          </ul>
        </div>
      )}
    </details>
  )
}

export function PlanSteps({ steps }: { steps: Step[] }) {
  return (
    <div>
      {steps.map((step) => (
        <StepRow key={`${step.key} ${step.action}`} step={step} />
      ))}
    </div>
  )
}

export function PlanSummary({ steps }: { steps: Step[] }) {
  return (
    <div className="plan-summary">
      {[...groupBy(steps, (step) => step.action)].map(([action, { length }]) => (
        <Badge key={action} action={action}>
          {action === "deferred" ? `${length} deferred` : `${length} to ${action}`}
        </Badge>
      ))}
    </div>
  )
}

import { memo, useEffect, useRef, useState } from "react"
import type { Action, ResourceStep, Step } from "../api/types"
import { useFitCards } from "../canvas/useFitCards"
import { groupBy } from "../model/groupBy"
import { cardIdOf } from "../model/paths"
import {
  ACTION_TONES,
  actionOf,
  collapseUnknowns,
  type PlanSection,
  planSections,
  resourceVerb,
  verbOf,
} from "../model/plan"
import { reasonChanges, withMaskedTexts } from "../model/reasons"
import { pluralize } from "../model/text"
import { useCanvasStore } from "../store/canvas"
import { useProject } from "../store/project"
import { Callout } from "../ui/Callout"
import { InlineCodeText } from "../ui/InlineCodeText"
import { Changes } from "./Changes"

/** In a longer plan every step starts closed. */
const MAX_EXPANDED = 40
const READABLE_ZOOM = 0.9
const ORDERS: Record<string, string> = {
  "delete-first": "The old one is deleted first.",
  "create-first": "The new one is created first.",
}

const Badge = ({ action, children }: { action: Action; children?: string }) => (
  <span className="badge" data-tone={ACTION_TONES[action]}>
    {children ?? action}
  </span>
)

function Resource({ resource }: { resource: ResourceStep }) {
  const { name, type, action, impacts, order, retained, notes = [] } = resource
  const remarks = [...notes, ORDERS[order ?? ""], retained && "The object is left standing."].filter(Boolean)
  const { shown, unknown } = collapseUnknowns(withMaskedTexts(resource), impacts)
  return (
    <li>
      <div className="row step-resource">
        <Badge action={action}>{resourceVerb(resource)}</Badge>
        <strong>{name}</strong>
        <code className="muted">{type}</code>
      </div>
      {remarks.length > 0 && (
        <p className="muted">
          <InlineCodeText text={remarks.join("\n")} />
        </p>
      )}
      <Changes changes={shown} impacts={impacts} />
      {unknown.length > 0 && (
        <details className="muted">
          <summary>{pluralize(unknown.length, "attribute")} not known yet</summary>
          {unknown.join(", ")}
        </details>
      )}
    </li>
  )
}

type RowProps = { step: Step; startsOpen: boolean; onPick: (card: string) => void }

function StepRow({ step, startsOpen, onPick }: RowProps) {
  const card = cardIdOf(step.key)
  const name = useProject(({ states }) => states.get(step.key)?.name) ?? step.key
  const [open, setOpen] = useState(startsOpen)
  return (
    <details className="disclosure" data-card={card} open={open} onToggle={(it) => setOpen(it.currentTarget.open)}>
      {/* biome-ignore lint/a11y/noStaticElementInteractions: a summary is a button, and Enter clicks it */}
      <summary onClick={() => onPick(card)}>
        <Badge action={actionOf(step)}>{verbOf([step])}</Badge>
        <strong className="truncate">{name}</strong>
        {name !== step.key && <code className="truncate">{step.key}</code>}
        <span className="muted">
          {step.resources.length > 0 ? pluralize(step.resources.length, "resource") : "no object changes"}
        </span>
      </summary>
      {open && (
        <div className="step">
          {step.error && <Callout tone="bad">{step.error}</Callout>}
          {step.reasons.map((reason) => (
            <div key={reason.message} className="step-reason">
              <p className="muted">
                <InlineCodeText text={reason.message} />
              </p>
              <Changes changes={reasonChanges(reason, step.resources)} />
            </div>
          ))}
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

/**
 * A create or a destroy is clear from its summary line. Failures and changes to existing objects need their details.
 */
const startsExpanded = (step: Step, section: PlanSection) =>
  section === "Would fail" || !["create", "destroy", "refresh"].includes(actionOf(step))

export const PlanSteps = memo(function PlanSteps({ steps }: { steps: Step[] }) {
  const fitCards = useFitCards()
  const list = useRef<HTMLDivElement>(null)
  const picked = useCanvasStore(({ nodes }) => nodes.find((node) => node.selected)?.id)
  const seen = useRef(picked)
  // A click on a card goes to its step, as a click on a step goes to its card.
  useEffect(() => {
    if (picked === seen.current) return
    seen.current = picked
    const row = list.current?.querySelector(`details[data-card="${CSS.escape(picked ?? "")}"]`)
    row?.setAttribute("open", "")
    row?.scrollIntoView({ block: "start" })
  }, [picked])
  return (
    <div ref={list} className="plan-steps">
      {planSections(steps).map(([section, listed]) => (
        <section key={section} aria-label={section} data-section={section}>
          <h3>{`${section} · ${listed.length}`}</h3>
          {listed.map((step) => (
            <StepRow
              key={`${step.key} ${step.action}`}
              step={step}
              startsOpen={listed.length <= MAX_EXPANDED && startsExpanded(step, section)}
              onPick={(card) => fitCards([card], READABLE_ZOOM)}
            />
          ))}
        </section>
      ))}
    </div>
  )
})

export function PlanSummary({ steps }: { steps: Step[] }) {
  return (
    <div className="plan-summary">
      {[...groupBy(steps, actionOf)].map(([action, { length }]) => (
        <Badge key={action} action={action}>
          {action === "deferred" ? `${length} deferred` : `${length} to ${action}`}
        </Badge>
      ))}
    </div>
  )
}

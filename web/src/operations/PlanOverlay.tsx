import { memo } from "react"
import type { Change, Step } from "../api/types"
import { groupBy } from "../model/groupBy"
import { cardIdOf, isWithin } from "../model/paths"
import {
  ACTION_TONES,
  actionOf,
  changesOf,
  formatPlanValue,
  isDestructive,
  reboots,
  trimCommonPrefix,
  verbOf,
} from "../model/plan"
import { humanize } from "../model/text"
import { usePanelStore } from "../store/panels"
import { BeforeAfter } from "./Changes"

const MAX_ROWS = 3
const UNTOUCHED: Step[] = []

function ChangeRow({ path, before, after }: Change) {
  const [old, fresh] = trimCommonPrefix(formatPlanValue(before), formatPlanValue(after))
  return (
    <div>
      <span className="muted">{path}</span>
      <BeforeAfter
        before={before === null ? null : old.slice(0, 60)}
        after={after === null ? null : fresh.slice(0, 60)}
      />
    </div>
  )
}

/**
 * What the open plan does to one card. It must precede the card in the DOM, since plan.css styles the card as its
 * sibling.
 */
export const PlanOverlay = memo(function PlanOverlay({ id }: { id: string }) {
  const cardSteps = usePanelStore(({ stepsByCard }) => stepsByCard && (stepsByCard.get(cardIdOf(id)) ?? UNTOUCHED))
  const steps = cardSteps?.filter(({ key }) => isWithin(key, id))
  if (!steps) return null
  const [first] = steps
  if (!first) return <span className="plan-untouched" hidden />
  const fails = steps.some((step) => step.error)
  const changes = changesOf(steps)
  const overwrites = changes.some(({ before, after }) => before !== null && after !== null)
  return (
    <div
      className="plan-overlay"
      data-plan={id}
      data-tone={fails || steps.some(isDestructive) ? "bad" : ACTION_TONES[actionOf(first)]}
    >
      <div className="plan-actions">
        {[...groupBy(steps, actionOf)].map(([action, alike]) => (
          <span key={action} data-tone={ACTION_TONES[action]}>
            {humanize(verbOf(alike)) + (first.key === id ? "" : ` ${alike.length}`)}
          </span>
        ))}
        {steps.some(reboots) && <span data-tone="warn">Reboot</span>}
        {fails && <span data-tone="bad">Would fail</span>}
      </div>
      {changes.length > 0 && (
        <div className="plan-changes" data-shown={overwrites ? "always" : "on-hover"}>
          {[...changes.slice(0, MAX_ROWS).entries()].map(([row, change]) => (
            <ChangeRow key={row} {...change} />
          ))}
          {changes.length > MAX_ROWS && <div className="muted">and {changes.length - MAX_ROWS} more</div>}
        </div>
      )}
    </div>
  )
})

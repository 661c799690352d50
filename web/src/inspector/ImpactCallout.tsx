import { summarizeImpact } from "../model/impact"
import { useImpact, useUnchecked } from "../store/impact"
import { InlineCodeText } from "../ui/InlineCodeText"

/** Of a composite with many children, the plan has the rest. */
const MAX_LINES = 8

/** What is behind the mark on a card. */
export function ImpactCallout({ id }: { id: string }) {
  const units = useImpact(id)
  const unchecked = useUnchecked(id)
  const lines = units.flatMap(({ key, notes, error }) =>
    [...(error ? [error] : []), ...notes].map((line) => (key === id ? line : `${key}: ${line}`)),
  )
  const impact = summarizeImpact(units)
  if (unchecked || !impact || lines.length === 0) return null
  return (
    <div role="note" className="callout" data-tone={impact.fails ? "bad" : impact.tone} aria-label="Impact">
      <strong>{impact.label}</strong>
      {[...new Set(lines)].slice(0, MAX_LINES).map((line) => (
        <div key={line}>
          <InlineCodeText text={line} />
        </div>
      ))}
    </div>
  )
}

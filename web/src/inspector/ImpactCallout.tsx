import { summarizeImpact } from "../model/impact"
import { useImpact, useUnchecked } from "../store/impact"
import { InlineCodeText } from "../ui/InlineCodeText"

/** A composite can have many more lines than this. The plan shows them all. */
const MAX_LINES = 8

/** Explains a card's impact mark. */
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

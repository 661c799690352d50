import { useInstanceState } from "../store/project"
import { FactValue } from "./FactValue"

/** All of a unit's facts. Its card has room only for the first few. */
export function FactList({ id }: { id: string }) {
  const facts = Object.entries(useInstanceState(id)?.show ?? {}).filter(([, value]) => value !== null && value !== "")
  if (facts.length === 0) return null
  return (
    <section aria-label="Facts">
      <h3>Facts</h3>
      <dl className="fact-rows fact-list">
        {facts.map(([label]) => (
          <div key={label}>
            <dt className="truncate">{label}</dt>
            <FactValue id={id} label={label} />
          </div>
        ))}
      </dl>
    </section>
  )
}

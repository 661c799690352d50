import type { Change, Impact, ResourceStep } from "../api/types"
import { longTexts } from "../model/diff"
import { getOwn } from "../model/json"
import { formatPlanValue, IMPACTS } from "../model/plan"
import { TextDiff } from "../ui/TextDiff"

/** An old and a new value, already formatted. Null means absent. */
export const BeforeAfter = ({ before, after }: { before: string | null; after: string | null }) => (
  <>
    {before !== null && <del>{before}</del>}
    {before !== null && after !== null && <span className="muted"> → </span>}
    {after !== null && <ins>{after}</ins>}
  </>
)

function Values(change: Change) {
  const texts = longTexts(change)
  if (texts) return <TextDiff {...texts} />
  const words = (value: unknown) => (value === null ? null : formatPlanValue(value))
  return <BeforeAfter before={words(change.before)} after={words(change.after)} />
}

const ImpactBadge = ({ impact }: { impact: Impact | undefined }) =>
  impact && (
    <span className="badge impact" data-tone={IMPACTS[impact].tone}>
      {IMPACTS[impact].words}
    </span>
  )

export const Changes = ({ changes, impacts }: Pick<ResourceStep, "changes" | "impacts">) => (
  <dl className="changes">
    {changes.map((change) => (
      <div key={change.path}>
        <dt>{change.path}</dt>
        <dd>
          <Values {...change} />
          <ImpactBadge impact={getOwn(impacts, change.path)} />
        </dd>
      </div>
    ))}
  </dl>
)

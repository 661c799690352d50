import { ArrowLeft, ArrowRight } from "lucide-react"
import { memo } from "react"
import { summary } from "../model/impact"
import { useImpact, useUnchecked } from "../store/impact"
import { useCardSide } from "../store/lineage"
import { useProject } from "../store/project"
import "./marks.css"

function ImpactMark({ id }: { id: string }) {
  const impact = summary(useImpact(id))
  const unchecked = useUnchecked(id)
  const isDeployed = useProject(({ states }) => (states.get(id)?.status ?? "not_created") !== "not_created")
  if (!isDeployed || !(impact || unchecked)) return null
  const shown = unchecked ? undefined : impact
  return (
    <div className="impact-mark" data-impact={id} data-consequence={shown?.consequence}>
      <span data-tone={shown?.tone ?? "idle"}>{shown?.label ?? "Not checked yet"}</span>
      {shown?.fails && <span data-tone="bad">Would fail</span>}
    </div>
  )
}

function LineageMark({ id }: { id: string }) {
  const side = useCardSide(id)
  if (!side) return null
  return (
    <div className="lineage-mark" data-lineage={id} data-side={side}>
      <span>
        {side === "upstream" ? <ArrowLeft /> : <ArrowRight />}
        {side === "upstream" ? "Upstream" : "Downstream"}
      </span>
    </div>
  )
}

/** What the edits would do to a card, and how it stands to the selection. They lie around it, so that it need not render. */
export const Marks = memo(function Marks({ id }: { id: string }) {
  return (
    <>
      <LineageMark id={id} />
      <ImpactMark id={id} />
    </>
  )
})

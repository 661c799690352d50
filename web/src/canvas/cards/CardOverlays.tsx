import { ArrowLeft, ArrowRight } from "lucide-react"
import { memo } from "react"
import { summarizeImpact } from "../../model/impact"
import { useCardHighlight } from "../../store/highlight"
import { useImpact, useUnchecked } from "../../store/impact"
import { useProject } from "../../store/project"
import "./overlays.css"

function ImpactOverlay({ id }: { id: string }) {
  const impact = summarizeImpact(useImpact(id))
  const unchecked = useUnchecked(id)
  const isDeployed = useProject(({ states }) => (states.get(id)?.status ?? "not_created") !== "not_created")
  if (!isDeployed || !(impact || unchecked)) return null
  const shown = unchecked ? undefined : impact
  return (
    <div className="impact-overlay" data-impact={id} data-consequence={shown?.consequence}>
      <span data-tone={shown?.tone ?? "idle"}>{shown?.label ?? "Not checked yet"}</span>
      {shown?.fails && <span data-tone="bad">Would fail</span>}
    </div>
  )
}

function DependencyOverlay({ id }: { id: string }) {
  const direction = useCardHighlight(id)
  if (!direction) return null
  return (
    <div className="dependency-overlay" data-highlight={id} data-side={direction}>
      <span>
        {direction === "upstream" ? <ArrowLeft /> : <ArrowRight />}
        {direction === "upstream" ? "Upstream" : "Downstream"}
      </span>
    </div>
  )
}

/**
 * A card's impact mark and upstream or downstream outline. They are siblings of the card, so it does not render with
 * them.
 */
export const CardOverlays = memo(function CardOverlays({ id }: { id: string }) {
  return (
    <>
      <DependencyOverlay id={id} />
      <ImpactOverlay id={id} />
    </>
  )
})

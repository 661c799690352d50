import { useReactFlow } from "@xyflow/react"
import { useCallback } from "react"
import { inspectorInsets } from "./inspectorInsets"

/** Returns a function that fits cards into view beside the plan panel. It zooms in no further than `closest`. */
export function useFitCards() {
  const flow = useReactFlow()
  return useCallback(
    (ids: string[], closest = 0) => {
      const nodes = ids.filter((id) => flow.getNode(id)).map((id) => ({ id }))
      const duration = matchMedia("(prefers-reduced-motion: reduce)").matches || nodes.length > 100 ? 0 : 220
      const maxZoom = Math.max(flow.getViewport().zoom, closest)
      // On a phone the plan covers the whole canvas, and the cards are fitted for when it closes.
      const padding = { top: "88px", bottom: "96px", left: "32px", right: `${inspectorInsets().right + 32}px` } as const
      if (nodes.length > 0) flow.fitView({ nodes, padding, maxZoom, duration, interpolate: "linear" })
    },
    [flow],
  )
}

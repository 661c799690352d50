import { bounds } from "../model/geometry"
import { allBoxes } from "./boxes"
import type { CanvasContext } from "./context"

/** The top has room for a frame's title below the tools. */
export const FIT_VIEW_OPTIONS = { maxZoom: 1, padding: { x: "40px", top: "88px", bottom: "56px" } } as const

const stageRect = () => document.querySelector(".react-flow")?.getBoundingClientRect()

/** The canvas's aspect ratio, width over height. */
export function stageAspect(): number | undefined {
  const stage = stageRect()
  return stage?.width && stage.height ? stage.width / stage.height : undefined
}

export const viewportCenter = ({ flow }: CanvasContext) =>
  flow.screenToFlowPosition({ x: innerWidth / 2, y: innerHeight / 2 })

/** Pans to these nodes if any is out of view, and zooms out if they need more room. */
export function bringIntoView(context: CanvasContext, ids: string[]) {
  const wanted = new Set(ids)
  const { x, y, width, height } = bounds(allBoxes(context).filter(({ id }) => wanted.has(id)))
  const stage = stageRect()
  if (!stage || !Number.isFinite(x)) return
  const topLeft = context.flow.flowToScreenPosition({ x, y })
  const bottomRight = context.flow.flowToScreenPosition({ x: x + width, y: y + height })
  if (
    topLeft.x >= stage.left &&
    topLeft.y >= stage.top &&
    bottomRight.x <= stage.right &&
    bottomRight.y <= stage.bottom
  )
    return
  const zoom = Math.min(context.flow.getZoom(), (0.85 * stage.width) / width, (0.85 * stage.height) / height)
  context.flow.setCenter(x + width / 2, y + height / 2, { zoom })
}

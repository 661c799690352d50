import { useReactFlow } from "@xyflow/react"
import { useEffect } from "react"
import { CARD_WIDTH } from "../model/geometry"
import { useCanvasStore } from "../store/canvas"
import { inspectorInsets } from "./inspectorInsets"

const MARGIN = 32
/** Stands in for the height of a new card, which is not measured yet. */
const NEW_HEIGHT = 160

/**
 * How far the span from `start` to `end` must move to lie between 0 and `room`. If it cannot fit, its start is shown.
 */
const shift = (start: number, end: number, room: number) =>
  start < 0 ? MARGIN - start : end > room ? Math.max(room - MARGIN - end, MARGIN - start) : 0

/** Pans, if it must, so that the card of `key` is in view beside or above the inspector. */
export function usePanToCard(key: string) {
  const flow = useReactFlow()
  const [id = key] = key.split(".")
  useEffect(() => {
    const node = useCanvasStore.getState().nodes.find((node) => node.id === id)
    const stage = document.querySelector(".stage")
    if (!node || !stage) return
    const { right, bottom } = inspectorInsets()
    const { x, y, zoom } = flow.getViewport()
    const [left, top] = [node.position.x * zoom + x, node.position.y * zoom + y]
    const { width = CARD_WIDTH, height = NEW_HEIGHT } = node.measured ?? {}
    const dx = shift(left, left + width * zoom, stage.clientWidth - right)
    const dy = shift(top, top + height * zoom, stage.clientHeight - bottom)
    const duration = matchMedia("(prefers-reduced-motion: reduce)").matches ? 0 : 220
    if (dx || dy) flow.setViewport({ x: x + dx, y: y + dy, zoom }, { duration, interpolate: "linear" })
  }, [flow, id])
}

import { useReactFlow } from "@xyflow/react"
import { type RefObject, useEffect } from "react"
import { CARD_WIDTH } from "../model/layout"
import { useBoard } from "../store/board"

const MARGIN = 32
/** Stands in for the height of a new card, which is not measured yet. */
const NEW_HEIGHT = 160

/** How far the span from `start` to `end` must move to lie between 0 and `room`. */
const shift = (start: number, end: number, room: number) =>
  start < 0 ? MARGIN - start : end > room ? room - MARGIN - end : 0

/** Pans, if it must, so that the card of `key` is in view beside `panel`. */
export function useReveal(key: string, panel: RefObject<HTMLElement | null>) {
  const flow = useReactFlow()
  const [id = key] = key.split(".")
  useEffect(() => {
    const node = useBoard.getState().nodes.find((node) => node.id === id)
    if (!node || !panel.current) return
    const { x, y, zoom } = flow.getViewport()
    const [left, top] = [node.position.x * zoom + x, node.position.y * zoom + y]
    const { width = CARD_WIDTH, height = NEW_HEIGHT } = node.measured ?? {}
    const dx = shift(left, left + width * zoom, panel.current.offsetLeft)
    const dy = shift(top, top + height * zoom, panel.current.offsetHeight)
    const duration = matchMedia("(prefers-reduced-motion: reduce)").matches ? 0 : 220
    if (dx || dy) flow.setViewport({ x: x + dx, y: y + dy, zoom }, { duration, interpolate: "linear" })
  }, [flow, id, panel])
}

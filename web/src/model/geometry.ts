import type { Position } from "../api/types"

export const CARD_WIDTH = 240
export const COLUMN_GAP = 72
export const ROW_GAP = 24

/** `width` defaults to `CARD_WIDTH`. */
export type Box = { id: string; height: number; width?: number; position?: Position | undefined }
export type PlacedBox = Box & { position: Position }

export const widthOf = ({ width = CARD_WIDTH }: { width?: number }) => width

/** Positions in a blueprint are integers. */
export const roundPosition = ({ x, y }: Position): Position => ({ x: Math.round(x), y: Math.round(y) })

export function bounds(boxes: PlacedBox[]) {
  let [left, top, right, bottom] = [Infinity, Infinity, -Infinity, -Infinity]
  for (const { position, height, width = CARD_WIDTH } of boxes) {
    left = Math.min(left, position.x)
    top = Math.min(top, position.y)
    right = Math.max(right, position.x + width)
    bottom = Math.max(bottom, position.y + height)
  }
  return { x: left, y: top, width: right - left, height: bottom - top }
}

export const translateBox = (box: PlacedBox, by: Position): PlacedBox => ({
  ...box,
  position: roundPosition({ x: box.position.x + by.x, y: box.position.y + by.y }),
})

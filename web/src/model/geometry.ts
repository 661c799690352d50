import type { Position } from "../api/types"

export const CARD_WIDTH = 240
export const COLUMN_GAP = 72
export const ROW_GAP = 24

export type Box = { id: string; height: number; position?: Position | undefined }
export type Placed = Box & { position: Position }

/** A blueprint holds whole numbers. */
export const rounded = ({ x, y }: Position): Position => ({ x: Math.round(x), y: Math.round(y) })

export function bounds(boxes: Placed[]) {
  let [left, top, right, bottom] = [Infinity, Infinity, -Infinity, -Infinity]
  for (const { position, height } of boxes) {
    left = Math.min(left, position.x)
    top = Math.min(top, position.y)
    right = Math.max(right, position.x + CARD_WIDTH)
    bottom = Math.max(bottom, position.y + height)
  }
  return { x: left, y: top, width: right - left, height: bottom - top }
}

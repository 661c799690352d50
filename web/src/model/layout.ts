import type { Position } from "../api/types"
import { type Box, bounds, CARD_WIDTH, type PlacedBox, ROW_GAP, roundPosition, widthOf } from "./geometry"
import type { Link } from "./graph"
import { pack } from "./packing"

/** When a position is taken, how many of the nearest cards are tried for a free one beside them. */
const NEARBY = 16
/** A typical window's aspect ratio, width over height. */
export const DEFAULT_ASPECT = 1.6

/** The nearest spot at or below `wanted` where a card of this height covers no other. */
function freePositionBelow(wanted: Position, height: number, boxes: Box[], width = CARD_WIDTH): Position {
  const inTheWay = boxes
    .flatMap((box) =>
      box.position && wanted.x - box.position.x < widthOf(box) + ROW_GAP && box.position.x - wanted.x < width + ROW_GAP
        ? [{ top: box.position.y, height: box.height }]
        : [],
    )
    .sort((a, b) => a.top - b.top)
  let y = wanted.y
  for (const box of inTheWay) {
    if (y < box.top + box.height && box.top < y + height) y = box.top + box.height + ROW_GAP
  }
  return { x: wanted.x, y }
}

/** Positions for the boxes that have none. The whole graph is laid out, so moving one card leaves the rest alone. */
export function layOut(
  boxes: Box[],
  wires: Link[],
  aspect = DEFAULT_ASPECT,
  obstacles: PlacedBox[] = [],
): Map<string, Position> {
  const placed = new Map<string, Position>()
  if (boxes.every((box) => box.position)) return placed
  const wanted = new Map(pack(boxes, wires, aspect).map(({ id, position }) => [id, position]))
  const occupied = [...obstacles, ...boxes].filter((box) => box.position)
  const mayCollide = occupied.length > 0
  for (const box of boxes) {
    if (box.position) continue
    const spot = wanted.get(box.id) ?? { x: 0, y: 0 }
    const position = mayCollide ? freePositionBelow(spot, box.height, occupied, box.width) : spot
    placed.set(box.id, position)
    occupied.push({ ...box, position })
  }
  return placed
}

/** The nearest spot to `wanted`, in any direction, where a card of this height covers no other. */
export function nearestFreePosition(
  wanted: Position,
  height: number,
  boxes: PlacedBox[],
  width = CARD_WIDTH,
): Position {
  const away = ({ x, y }: Position) => Math.hypot(x - wanted.x, y - wanted.y)
  const others = boxes.toSorted((a, b) => away(a.position) - away(b.position))
  const isFree = ({ x, y }: Position) =>
    others.every(
      ({ position: at, height: tall, width: wide = CARD_WIDTH }) =>
        x >= at.x + wide || x + width <= at.x || y >= at.y + tall || y + height <= at.y,
    )
  const near = others.slice(0, NEARBY)
  const xs = [
    wanted.x,
    ...near.flatMap((box) => [box.position.x + widthOf(box) + ROW_GAP, box.position.x - width - ROW_GAP]),
  ]
  const ys = [
    wanted.y,
    ...near.flatMap((box) => [box.position.y + box.height + ROW_GAP, box.position.y - height - ROW_GAP]),
  ]
  const spots = [...xs.flatMap((x) => ys.map((y) => ({ x, y }))), freePositionBelow(wanted, height, boxes, width)]
  return spots.sort((a, b) => away(a) - away(b)).find(isFree) ?? wanted
}

/** Moves a group as a whole to `corner`, or as far below it as is needed to overlap none of `others`. */
export function placeGroup(
  group: Box[],
  wires: Link[],
  corner: Position,
  others: Box[],
  aspect?: number,
): Map<string, Position> {
  const laidOut = layOut(group, wires, aspect)
  const placed = group.map((box) => ({ ...box, position: box.position ?? laidOut.get(box.id) ?? corner }))
  const { x, y, width, height } = bounds(placed)
  const spot = freePositionBelow(corner, height, others, width)
  return new Map(
    placed.map(({ id, position }) => [id, roundPosition({ x: position.x - x + spot.x, y: position.y - y + spot.y })]),
  )
}

/** The nearest box in a direction. One that lies off to the side counts as farther away. */
export function nearestInDirection(from: Position, direction: Position, boxes: PlacedBox[]): PlacedBox | undefined {
  let [nearest, least]: [PlacedBox | undefined, number] = [undefined, Infinity]
  for (const box of boxes) {
    const [dx, dy] = [box.position.x - from.x, box.position.y - from.y]
    const ahead = dx * direction.x + dy * direction.y
    const distance = ahead + 2 * Math.abs(dx * direction.y + dy * direction.x)
    if (ahead > 0 && distance < least) [nearest, least] = [box, distance]
  }
  return nearest
}

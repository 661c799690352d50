import dagre from "@dagrejs/dagre"
import type { Position } from "../api/types"
import { groupBy } from "./group"

export const CARD_WIDTH = 240
export const COLUMN_GAP = 72
const ROW_GAP = 24
/** Dagre's time grows faster than the graph, and it recurses. Past this many cards and wires, plain columns do. */
const DAGRE_LIMIT = 600
/** How many of the cards around a taken spot are tried for room beside them. */
const NEARBY = 16

export type Box = { id: string; height: number; position?: Position | undefined }
type Link = { source: string; target: string }

/** A blueprint holds whole numbers. */
export const rounded = ({ x, y }: Position): Position => ({ x: Math.round(x), y: Math.round(y) })

function layered(boxes: Box[], links: Link[]): Map<string, Position> {
  const graph = new dagre.graphlib.Graph()
  graph.setGraph({ rankdir: "LR", ranksep: COLUMN_GAP, nodesep: ROW_GAP, edgesep: 8 })
  // The graph keeps its nodes in a plain object, where an id such as `constructor` is already taken.
  const node = (id: string) => `#${id}`
  for (const { id, height } of boxes) graph.setNode(node(id), { width: CARD_WIDTH, height })
  for (const { source, target } of links) graph.setEdge(node(source), node(target), {})
  dagre.layout(graph)
  return new Map(
    boxes.map(({ id, height }) => {
      const { x, y } = graph.node(node(id))
      return [id, rounded({ x: x - CARD_WIDTH / 2, y: y - height / 2 })]
    }),
  )
}

/** Each card one column to the right of all that it depends on. A tall column is wrapped. */
function columns(boxes: Box[], links: Link[]): Map<string, Position> {
  const from = groupBy(links, (link) => link.source)
  const waiting = new Map([...groupBy(links, (link) => link.target)].map(([id, into]) => [id, into.length]))
  const rank = new Map(boxes.filter(({ id }) => !waiting.has(id)).map(({ id }) => [id, 0]))
  for (const [id, own] of rank) {
    for (const { target } of from.get(id) ?? []) {
      waiting.set(target, (waiting.get(target) ?? 0) - 1)
      if (waiting.get(target) === 0) rank.set(target, own + 1)
    }
  }
  const rows = Math.ceil(Math.sqrt(boxes.length))
  const positions = new Map<string, Position>()
  let [x, y] = [-CARD_WIDTH - COLUMN_GAP, 0]
  for (const [, column] of [...groupBy(boxes, ({ id }) => rank.get(id) ?? 0)].sort(([a], [b]) => a - b)) {
    for (const [index, { id, height }] of column.entries()) {
      if (index % rows === 0) [x, y] = [x + CARD_WIDTH + COLUMN_GAP, 0]
      positions.set(id, { x, y })
      y += height + ROW_GAP
    }
  }
  return positions
}

/** The nearest spot at or below `wanted` where a card of this height covers no other. */
function spotBelow(wanted: Position, height: number, boxes: Box[], width = CARD_WIDTH): Position {
  const inTheWay = boxes
    .flatMap((box) =>
      box.position && wanted.x - box.position.x < CARD_WIDTH + ROW_GAP && box.position.x - wanted.x < width + ROW_GAP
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
export function layOut(boxes: Box[], wires: Link[]): Map<string, Position> {
  const placed = new Map<string, Position>()
  if (boxes.every((box) => box.position)) return placed
  const ids = new Set(boxes.map((box) => box.id))
  const links = wires.filter(({ source, target }) => source !== target && ids.has(source) && ids.has(target))
  const wanted = (boxes.length + links.length > DAGRE_LIMIT ? columns : layered)(boxes, links)
  const standing = boxes.filter((box) => box.position)
  const mayCollide = standing.length > 0
  for (const box of boxes) {
    if (box.position) continue
    const spot = wanted.get(box.id) ?? { x: 0, y: 0 }
    const position = mayCollide ? spotBelow(spot, box.height, standing) : spot
    placed.set(box.id, position)
    standing.push({ ...box, position })
  }
  return placed
}

export type Placed = Box & { position: Position }

/** The nearest spot to `wanted`, in any direction, where a card of this height covers no other. */
export function freeSpot(wanted: Position, height: number, boxes: Placed[]): Position {
  const away = ({ x, y }: Position) => Math.hypot(x - wanted.x, y - wanted.y)
  const others = boxes.toSorted((a, b) => away(a.position) - away(b.position))
  const isFree = ({ x, y }: Position) =>
    others.every(
      ({ position: at, height: tall }) => Math.abs(x - at.x) >= CARD_WIDTH || y >= at.y + tall || y + height <= at.y,
    )
  const near = others.slice(0, NEARBY)
  const across = CARD_WIDTH + ROW_GAP
  const xs = [wanted.x, ...near.flatMap(({ position: { x } }) => [x + across, x - across])]
  const ys = [
    wanted.y,
    ...near.flatMap((box) => [box.position.y + box.height + ROW_GAP, box.position.y - height - ROW_GAP]),
  ]
  const spots = [...xs.flatMap((x) => ys.map((y) => ({ x, y }))), spotBelow(wanted, height, boxes)]
  return spots.sort((a, b) => away(a) - away(b)).find(isFree) ?? wanted
}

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

/** Positions for a group that keeps its shape, with its corner at `corner` or as far below as it takes to cover no other. */
export function settle(group: Box[], wires: Link[], corner: Position, others: Box[]): Map<string, Position> {
  const laidOut = layOut(group, wires)
  const placed = group.map((box) => ({ ...box, position: box.position ?? laidOut.get(box.id) ?? corner }))
  const { x, y, width, height } = bounds(placed)
  const spot = spotBelow(corner, height, others, width)
  return new Map(
    placed.map(({ id, position }) => [id, rounded({ x: position.x - x + spot.x, y: position.y - y + spot.y })]),
  )
}

/** The nearest box in a direction. One that lies off to the side counts as farther away. */
export function neighbour(from: Position, direction: Position, boxes: Placed[]): Placed | undefined {
  let [nearest, least]: [Placed | undefined, number] = [undefined, Infinity]
  for (const box of boxes) {
    const [dx, dy] = [box.position.x - from.x, box.position.y - from.y]
    const ahead = dx * direction.x + dy * direction.y
    const distance = ahead + 2 * Math.abs(dx * direction.y + dy * direction.x)
    if (ahead > 0 && distance < least) [nearest, least] = [box, distance]
  }
  return nearest
}

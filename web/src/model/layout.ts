import dagre from "@dagrejs/dagre"
import type { Position } from "../api/types"
import { groupBy } from "./group"

export const CARD_WIDTH = 240
const COLUMN_GAP = 72
const ROW_GAP = 24
/** Dagre's time grows faster than the graph, and it recurses. Past this many cards and wires, plain columns do. */
const DAGRE_LIMIT = 600

export type Box = { id: string; height: number; position?: Position | undefined }
type Link = { source: string; target: string }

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
      return [id, { x: Math.round(x - CARD_WIDTH / 2), y: Math.round(y - height / 2) }]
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
export function freeSpot(wanted: Position, height: number, boxes: Box[]): Position {
  const inTheWay = boxes
    .flatMap((box) =>
      box.position && Math.abs(box.position.x - wanted.x) < CARD_WIDTH + ROW_GAP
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
    const position = mayCollide ? freeSpot(spot, box.height, standing) : spot
    placed.set(box.id, position)
    standing.push({ ...box, position })
  }
  return placed
}

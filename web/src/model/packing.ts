import dagre from "@dagrejs/dagre"
import { type Box, bounds, CARD_WIDTH, COLUMN_GAP, type PlacedBox, ROW_GAP, roundPosition, widthOf } from "./geometry"
import { type Link, transitiveClosure } from "./graph"
import { groupBy } from "./groupBy"

const COLUMN_PITCH = CARD_WIDTH + COLUMN_GAP
/** Dagre's time grows faster than the graph, and it recurses. Past this many cards and wires, plain columns do. */
const DAGRE_LIMIT = { group: 600, all: 3000 }
/** A group within this size can be read as a whole, so none of its columns or rows is wrapped. */
const NO_WRAP_SIZE = { width: 4000, height: 2400 }
/** The smallest height that is tried, so that a few cards stay in one column. */
const MIN_HEIGHT = 900
/** The heights that are tried, as multiples of the one that the cards would fill with no gap. */
const HEIGHT_FACTORS = [1, 1.15, 1.3, 1.5, 1.8, 2.2, 2.8]

type Size = { width: number; height: number }
/**
 * A connected component. `ranks` holds its cards by depth, and `drawn` is dagre's layout, which minimizes crossings.
 */
type Group = { ranks: Box[][]; drawn: PlacedBox[] | undefined }

function dagreLayout(boxes: Box[], links: Link[]): PlacedBox[] {
  const graph = new dagre.graphlib.Graph()
  graph.setGraph({ rankdir: "LR", ranksep: COLUMN_GAP, nodesep: ROW_GAP, edgesep: 8 })
  // The graph keeps its nodes in a plain object, where an id such as `constructor` is already taken.
  const node = (id: string) => `#${id}`
  for (const box of boxes) graph.setNode(node(box.id), { width: widthOf(box), height: box.height })
  for (const { source, target } of links) graph.setEdge(node(source), node(target), {})
  dagre.layout(graph)
  return boxes.map((box) => {
    const { x, y } = graph.node(node(box.id))
    return { ...box, position: { x: x - widthOf(box) / 2, y: y - box.height / 2 } }
  })
}

/** Each card comes one rank after all that it depends on, and near the others that depend on the same. */
function topologicalRanks(boxes: Box[], links: Link[]): Box[][] {
  const from = groupBy(links, (link) => link.source)
  const waiting = new Map([...groupBy(links, (link) => link.target)].map(([id, into]) => [id, into.length]))
  const rank = new Map(boxes.filter(({ id }) => !waiting.has(id)).map(({ id }) => [id, 0]))
  for (const [id, own] of rank) {
    for (const { target } of from.get(id) ?? []) {
      waiting.set(target, (waiting.get(target) ?? 0) - 1)
      if (waiting.get(target) === 0) rank.set(target, own + 1)
    }
  }
  const order = new Map([...rank.keys()].map((id, index) => [id, index]))
  const sorted = boxes.toSorted((a, b) => (order.get(a.id) ?? 0) - (order.get(b.id) ?? 0))
  return [...groupBy(sorted, ({ id }) => rank.get(id) ?? 0).values()]
}

/** Wraps a rank that is too tall into the next column, and a flat graph that is too wide into the next row. */
function wrapRanks(ranks: Box[][], room: Size): PlacedBox[] {
  const placed: PlacedBox[] = []
  let [x, top, bottom] = [0, 0, 0]
  for (const rank of ranks) {
    if (x + CARD_WIDTH > room.width && bottom - top <= room.height / 2) [x, top] = [0, bottom + COLUMN_GAP]
    let [y, widest] = [top, 0]
    for (const box of rank) {
      const { height } = box
      if (y > top && y - top + height > room.height) [x, y, widest] = [x + widest + COLUMN_GAP, top, 0]
      placed.push({ ...box, position: { x, y } })
      widest = Math.max(widest, widthOf(box))
      bottom = Math.max(bottom, y + height)
      y += height + ROW_GAP
    }
    x += widest + COLUMN_GAP
  }
  return placed
}

function connectedGroups(boxes: Box[], links: Link[]): Group[] {
  const backwards = links.map(({ source, target }) => ({ source: target, target: source }))
  const joinedTo = transitiveClosure([...links, ...backwards], "downstream")
  const first = new Map<string, string>()
  for (const { id } of boxes) if (!first.has(id)) for (const member of joinedTo([id])) first.set(member, id)
  const linksOf = groupBy(links, ({ source }) => first.get(source))
  return [...groupBy(boxes, ({ id }) => first.get(id))].map(([id, members]) => {
    const own = linksOf.get(id) ?? []
    const isSmall = members.length + own.length <= DAGRE_LIMIT.group && boxes.length + links.length <= DAGRE_LIMIT.all
    return {
      ranks: topologicalRanks(members, own),
      drawn: isSmall && own.length > 0 ? dagreLayout(members, own) : undefined,
    }
  })
}

/** The widest group first, each as far left as there is room for it below the others. */
function stackGroups(groups: Group[], height: number, aspect: number): PlacedBox[] {
  const room = { width: Math.max(height * aspect, NO_WRAP_SIZE.width), height: Math.max(height, NO_WRAP_SIZE.height) }
  const fits = (size: Size) => size.width <= room.width && size.height <= room.height
  const shapes = groups.map(({ ranks, drawn }) => {
    const cards = drawn && fits(bounds(drawn)) ? drawn : wrapRanks(ranks, { ...room, height })
    return { cards, ...bounds(cards) }
  })
  const limit = shapes.reduce((tallest, shape) => Math.max(tallest, shape.height), height)
  const filled: number[] = []
  return shapes
    .sort((a, b) => b.width - a.width)
    .flatMap((shape) => {
      const span = Math.ceil((shape.width + COLUMN_GAP) / COLUMN_PITCH)
      const topAt = (column: number) => Math.max(0, ...filled.slice(column, column + span))
      let column = 0
      while (topAt(column) + shape.height > limit) column++
      const [left, top] = [column * COLUMN_PITCH - shape.x, topAt(column)]
      for (let at = column; at < column + span; at++) filled[at] = top + shape.height + ROW_GAP
      return shape.cards.map(({ position: { x, y }, ...box }) => ({
        ...box,
        position: roundPosition({ x: left + x, y: top + y - shape.y }),
      }))
    })
}

/**
 * Lays out cards from the origin, to fit a window of this aspect ratio. Wires run from left to right, except where a
 * long chain wraps into the next row. Wires to cards outside `boxes` are ignored.
 */
export function pack(boxes: Box[], wires: Link[], aspect: number): PlacedBox[] {
  const ids = new Set(boxes.map((box) => box.id))
  const links = wires.filter(({ source, target }) => source !== target && ids.has(source) && ids.has(target))
  const groups = connectedGroups(boxes, links)
  const area = boxes.reduce((sum, box) => sum + (widthOf(box) + COLUMN_GAP) * (box.height + ROW_GAP), 0)
  const heights = new Set(HEIGHT_FACTORS.map((factor) => Math.max(factor * Math.sqrt(area / aspect), MIN_HEIGHT)))
  const tries = [...heights].map((height) => {
    const cards = stackGroups(groups, height, aspect)
    const size = bounds(cards)
    return { cards, extent: Math.max(size.width / aspect, size.height) }
  })
  return tries.reduce((best, next) => (next.extent < best.extent ? next : best)).cards
}

import { isFrame } from "./annotations"
import { type Box, bounds, type PlacedBox, roundPosition, translateBox, widthOf } from "./geometry"
import type { Link } from "./graph"
import { groupBy } from "./groupBy"
import { pack } from "./packing"

const PADDING = 32
/** A frame's title is drawn above it. */
const TITLE_HEIGHT = 40
/**
 * How far below a card's top its containment is tested. Its centre moves as it grows on deploy, and could leave the
 * frame.
 */
const ANCHOR_DEPTH = 28

/** A card or a note lies in a frame if the middle of its top does, and a frame if all of it does. */
export function isInFrame(box: PlacedBox, frame: PlacedBox): boolean {
  const [x, y] = [box.position.x - frame.position.x, box.position.y - frame.position.y]
  const holds = (x: number, y: number) => x >= 0 && y >= 0 && x <= widthOf(frame) && y <= frame.height
  if (!isFrame(box)) return holds(x + widthOf(box) / 2, y + ANCHOR_DEPTH)
  return box.id !== frame.id && holds(x, y) && holds(x + widthOf(box), y + box.height)
}

/** The boxes with these ids, and all that lies in the frames among them. */
export function withContents(ids: ReadonlySet<string>, all: PlacedBox[]): PlacedBox[] {
  const frames = all.filter((box) => ids.has(box.id) && isFrame(box))
  return all.filter((box) => ids.has(box.id) || frames.some((frame) => isInFrame(box, frame)))
}

const withTitle = <T extends Box>(box: T): T =>
  isFrame(box)
    ? {
        ...box,
        height: box.height + TITLE_HEIGHT,
        position: box.position && { ...box.position, y: box.position.y - TITLE_HEIGHT },
      }
    : box

/** The place and size of a frame that holds these boxes. */
export function frameAround(boxes: PlacedBox[]) {
  const { x, y, width, height } = bounds(boxes.map(withTitle))
  return {
    position: roundPosition({ x: x - PADDING, y: y - PADDING }),
    width: Math.round(width + 2 * PADDING),
    height: Math.round(height + 2 * PADDING),
  }
}

/** The smallest frame that each box lies in. Of two frames that cover each other, only one holds the other. */
function parentFrames(boxes: PlacedBox[]): Map<string, string | undefined> {
  const frames = boxes.filter(isFrame).sort((a, b) => widthOf(a) * a.height - widthOf(b) * b.height)
  const parentFrame = (box: PlacedBox) => frames.slice(frames.indexOf(box) + 1).find((frame) => isInFrame(box, frame))
  return new Map(boxes.map((box) => [box.id, parentFrame(box)?.id]))
}

/** Lays out what each frame holds, fits the frame around that, and lays the frames out among the rest as if they were cards. */
export function packWithFrames(boxes: PlacedBox[], wires: Link[], aspect: number): PlacedBox[] {
  const parentOf = parentFrames(boxes)
  const childrenOf = groupBy(boxes, ({ id }) => parentOf.get(id))

  /** Lays out a frame's contents from the origin, nested frames first. */
  function packIn(frame: string | undefined): PlacedBox[] {
    const blocks = (childrenOf.get(frame) ?? []).map((box) => {
      const contents = childrenOf.has(box.id) ? packIn(box.id) : []
      const fitted = contents.length > 0 ? { id: box.id, ...frameAround(contents) } : box
      return { outline: withTitle(fitted), members: [fitted, ...contents] }
    })
    const blockOf = new Map(blocks.flatMap(({ outline, members }) => members.map(({ id }) => [id, outline.id])))
    const links = wires.map(({ source, target }) => ({
      source: blockOf.get(source) ?? source,
      target: blockOf.get(target) ?? target,
    }))
    const outlines = blocks.map(({ outline }) => outline)
    const places = new Map(pack(outlines, links, aspect).map(({ id, position }) => [id, position]))
    return blocks.flatMap(({ outline: { id, position: from }, members }) => {
      const to = places.get(id) ?? from
      return members.map((member) => translateBox(member, { x: to.x - from.x, y: to.y - from.y }))
    })
  }
  return packIn(undefined)
}

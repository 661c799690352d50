import { expect, test } from "vitest"
import { bounds, CARD_WIDTH } from "./geometry"
import { pack } from "./packing"

const boxes = Array.from({ length: 300 }, (_, n) => ({ id: `${n}`, height: 200 + (n % 3) * 32 }))

/** Each gives the card that a card stands on. */
const SHAPES: Record<string, (n: number) => number | undefined> = {
  "independent cards": () => undefined,
  "small groups": (n) => (n % 3 ? n - (n % 3) : undefined),
  "one fan-out": (n) => (n ? 0 : undefined),
  "three fan-outs": (n) => (n % 100 ? n - (n % 100) : undefined),
  "one chain": (n) => (n ? n - 1 : undefined),
  "a tree among independent cards": (n) => (n && n < 150 ? Math.floor((n - 1) / 4) : undefined),
}

const cases = Object.keys(SHAPES).flatMap((shape) => [0.5, 1.7, 3].map((aspect) => [shape, aspect] as const))

test.each(cases)("%s fill a window of the shape %d, and cover no other", (shape, aspect) => {
  const links = boxes.map(({ id }, n) => ({ source: `${SHAPES[shape]?.(n)}`, target: id }))
  const cards = pack(boxes, links, aspect)
  expect(cards.map(({ id }) => id).sort()).toEqual(boxes.map(({ id }) => id).sort())
  const { width, height } = bounds(cards)
  const window = Math.max(width / aspect, height) ** 2 * aspect
  const area = boxes.reduce((sum, box) => sum + CARD_WIDTH * box.height, 0)
  expect(area / window).toBeGreaterThan(0.25)
  const covering = cards.filter(({ position: a, height: tall }) =>
    cards.some(
      ({ position: b, height }) =>
        a !== b && Math.abs(a.x - b.x) < CARD_WIDTH && a.y < b.y + height && b.y < a.y + tall,
    ),
  )
  expect(covering).toEqual([])
})

test("a subset is laid out from the origin, with no regard for the wires that leave it", () => {
  const links = ["0", "9"].map((source) => ({ source, target: "1" }))
  expect(pack(boxes.slice(0, 2), links, 1.6).map(({ position }) => position)).toEqual([
    { x: 0, y: 16 },
    { x: 312, y: 0 },
  ])
})

import { expect, test } from "vitest"
import { isFrame } from "./annotations"
import { isInFrame, packWithFrames } from "./frames"
import { type PlacedBox, widthOf } from "./geometry"

const apart = (a: PlacedBox, b: PlacedBox) =>
  a.position.x + widthOf(a) <= b.position.x || a.position.y + a.height <= b.position.y

const contents = (boxes: PlacedBox[]) =>
  boxes
    .filter(isFrame)
    .flatMap((frame) => boxes.flatMap((box) => (isInFrame(box, frame) ? `${frame.id} ${box.id}` : [])))

test.each([12, 120, 900])("each frame holds the same of %i cards after a layout, and nothing overlaps", (count) => {
  const cards = Array.from({ length: count }, (_, n) => ({
    id: `c${n}`,
    height: 150 + (n % 3) * 40,
    position: { x: (n % 6) * 300, y: Math.floor(n / 6) * 300 },
  }))
  const frames = Array.from({ length: count / 12 }, (_, n) => [
    { id: `frames:outer${n}`, width: 1200, height: 580, position: { x: -20, y: n * 600 - 20 } },
    { id: `frames:inner${n}`, width: 580, height: 280, position: { x: -10, y: n * 600 - 10 } },
  ]).flat()
  // Wires run both ways between the frames.
  const wires = cards.slice(1).map(({ id }, n) => ({ source: `c${((n * 7) % (n + 1)) >> 1}`, target: id }))
  const before = [...cards, ...frames]
  const after = packWithFrames(before, wires, 1.6)
  expect(after).toHaveLength(before.length)
  expect(contents(after).sort()).toEqual(contents(before).sort())
  const nested = (a: PlacedBox, b: PlacedBox) => isFrame(b) && isInFrame(a, b)
  const clear = (a: PlacedBox, b: PlacedBox) => a === b || apart(a, b) || apart(b, a) || nested(a, b) || nested(b, a)
  expect(after.filter((a) => !after.every((b) => clear(a, b)))).toEqual([])
})

test("two frames that cover each other are both laid out", () => {
  const frame = { width: 400, height: 400, position: { x: 0, y: 0 } }
  const boxes = [
    { id: "frames:a", ...frame },
    { id: "frames:b", ...frame },
    { id: "card", height: 100, position: { x: 20, y: 20 } },
  ]
  expect(contents(packWithFrames(boxes, [], 1.6)).sort()).toEqual([
    "frames:a card",
    "frames:b card",
    "frames:b frames:a",
  ])
})

import { expect, test } from "vitest"
import { type Box, CARD_WIDTH } from "./geometry"
import { layOut, nearestFreePosition } from "./layout"

test.each([10, 1000])("%i cards run left to right, and cover no other", (size) => {
  const id = (n: number) => (n === 1 ? "constructor" : `n${n}`)
  const boxes: Box[] = Array.from({ length: size }, (_, n) => ({ id: id(n), height: 100 + (n % 3) * 40 }))
  const links = boxes.slice(1).map((box, n) => ({ source: id(Math.floor(n / 3)), target: box.id }))
  const fixed = { id: "fixed", height: 300, position: { x: 10, y: 10 } }
  const placed = layOut([fixed, ...boxes], links)
  const x = (id: string) => placed.get(id)?.x ?? Number.NaN
  expect([...placed.keys()]).toEqual(boxes.map((box) => box.id))
  expect(links.filter(({ source, target }) => !(x(source) + CARD_WIDTH < x(target)))).toEqual([])
  const cards = [
    { ...fixed, ...fixed.position },
    ...boxes.map((box) => ({ x: 0, y: 0, ...box, ...placed.get(box.id) })),
  ]
  const covering = cards.filter((a) =>
    cards.some((b) => a !== b && Math.abs(a.x - b.x) < CARD_WIDTH && a.y < b.y + b.height && b.y < a.y + a.height),
  )
  expect(covering).toEqual([])
})

test.each([3, 1000])("a cycle of %i cards, and a wire from nowhere, are still laid out", (size) => {
  const boxes = Array.from({ length: size }, (_, n) => ({ id: `${n}`, height: 100 }))
  const links = boxes.map(({ id }, n) => ({ source: id, target: `${(n + 1) % size}` }))
  const spots = [...layOut(boxes, [...links, { source: "nowhere", target: "0" }]).values()]
  expect(new Set(spots.map(({ x, y }) => `${x} ${y}`)).size).toBe(size)
})

test("a card takes the spot that it wants, or the nearest free one on any side", () => {
  const column = [0, 1, 2].map((n) => ({ id: `${n}`, height: 200, position: { x: 0, y: n * 224 } }))
  expect(nearestFreePosition({ x: 300, y: 50 }, 100, column)).toEqual({ x: 300, y: 50 })
  expect(nearestFreePosition({ x: 200, y: 250 }, 100, column)).toEqual({ x: 264, y: 250 })
  expect(nearestFreePosition({ x: -200, y: 250 }, 100, column)).toEqual({ x: -264, y: 250 })
  expect(nearestFreePosition({ x: 0, y: -60 }, 100, column)).toEqual({ x: 0, y: -124 })
})

import { expect, test } from "vitest"
import { applyEdit, type Edit } from "./blueprint"
import { affectedCards, differsOnlyIn } from "./impact"

const before = new Map([
  ["a", { type: "t", id: "a", args: { x: 1, y: 1 }, name: "a", inputs: {} }],
  ["b", { type: "t", id: "b", args: {}, name: "b", inputs: {}, dependsOn: ["a"] }],
])

test("an edit reaches its card and those downstream, unless it changes only a name or a place", () => {
  const affected = (edit: Edit) => [...affectedCards(before, applyEdit(before, edit))]
  expect(affected({ a: { args: { x: 2 } } })).toEqual(["a", "b"])
  expect(affected({ b: { protect: true } })).toEqual(["b"])
  expect(affected({ a: { name: "A", position: { x: 1, y: 1 } } })).toEqual([])
})

test("what was asked ahead for an arg holds for no other edit", () => {
  const holds = (edit: Edit) => differsOnlyIn({ key: "a", arg: "x" }, before, applyEdit(before, edit))
  expect([{ a: { args: { x: 2 } } }, { a: { args: { x: null } } }].map(holds)).toEqual([true, true])
  expect(holds({ a: { args: { x: 2, y: 2 } } })).toBe(false)
  expect(holds({ a: { args: { x: 2 } }, b: { protect: true } })).toBe(false)
})

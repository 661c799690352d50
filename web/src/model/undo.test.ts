import { expect, test } from "vitest"
import type { InstanceState } from "../api/types"
import { applyEdit, type Edit, editBetween } from "./blueprint"
import { changedSince, editOf, leftBy } from "./undo"

const wire = (instanceId: string) => ({ instanceId, output: "out" })
const start = applyEdit(new Map(), { a: { type: "t" }, b: { type: "t" } })

function obstacle(mine: Edit, theirs: Edit) {
  const after = applyEdit(start, mine)
  const change = editBetween(after, start)
  return changedSince({ change, expected: [leftBy(change, after)] }, applyEdit(after, theirs))
}

test("an edit is not undone over a later change to the same thing", () => {
  expect(obstacle({ a: { args: { x: 1 } } }, { a: { args: { x: 2 } } })).toBe("a")
  expect(obstacle({ a: { inputs: { in: [wire("b")] } } }, { a: { inputs: { in: [wire("b"), wire("c")] } } })).toBe("a")
  expect(obstacle({ c: { type: "t" } }, { c: { args: { x: 1 } } })).toBe("c")
  expect(obstacle({ c: { type: "t" } }, { a: { inputs: { in: wire("c") } } })).toBe("a")
  expect(obstacle({ a: null }, { a: { type: "other" } })).toBe("a")
})

test("changes to other things do not stand in its way", () => {
  expect(obstacle({ a: { args: { x: 1 } } }, { a: { args: { y: 2 } }, b: null })).toBeUndefined()
  expect(obstacle({ c: { type: "t" } }, { c: { position: { x: 1, y: 1 } } })).toBeUndefined()
})

test("an id that is undone points to where the records lie", () => {
  const now = applyEdit(new Map(), { c: { type: "t", movedFrom: "a" } })
  const reversal = { change: { b: { type: "t" }, c: null }, expected: [], move: { from: "c", to: "b" } }
  const origin = (outdated: unknown[]) =>
    editOf(reversal, now, new Map([["c", { key: "c", status: "created", outdated } as InstanceState]])).b?.movedFrom
  expect([origin([]), origin([{ kind: "moved" }])]).toEqual(["c", "a"])
})

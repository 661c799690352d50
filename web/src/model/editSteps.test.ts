import { expect, test } from "vitest"
import { applyEdit, type Edit } from "./blueprint"
import { type Blueprint, EMPTY_BLUEPRINT, invertStep, resolutionSteps, stepBetween, toApiChanges } from "./editSteps"
import { applyOptimistically } from "./optimistic"

const wire = (instanceId: string) => ({ instanceId, output: "out" })
let count = 0
function edited(edit: Edit, from = EMPTY_BLUEPRINT): Blueprint {
  const instances = applyEdit(from.instances, edit)
  const added = Object.keys(edit).filter((id) => !from.instances.has(id))
  return { ...from, instances, uids: new Map([...from.uids, ...added.map((id) => [id, `${++count}`] as const)]) }
}
const renamed = (blueprint: Blueprint, from: string, to: string) =>
  applyOptimistically(blueprint, { ...stepBetween(blueprint, blueprint), rename: { from, to } })
const start = edited({ a: { type: "t", args: { x: 1, none: null } }, b: { type: "t", inputs: { in: wire("a") } } })

test("a step sends what it saw and what it wants, of the fields that it touches", () => {
  expect(toApiChanges(stepBetween(start, edited({ a: null }, start))).instances).toEqual({
    a: { before: { type: "t", name: "a", args: { x: 1, none: null }, inputs: {} }, after: null },
    b: { before: { inputs: { in: wire("a") } }, after: { inputs: {} } },
  })
})

test("a step and its inverse show on top of what others have changed", () => {
  const [step, theirs] = [
    stepBetween(start, edited({ a: { args: { x: 2 } } }, start)),
    edited({ a: { name: "A" } }, start),
  ]
  expect(applyOptimistically(theirs, step).instances.get("a")).toMatchObject({ name: "A", args: { x: 2 } })
  expect(applyOptimistically(applyOptimistically(theirs, step), invertStep(step))).toEqual(theirs)
})

test("waiting steps follow a card that the server has given another id", () => {
  const later = edited({ "a-2": { type: "t", inputs: { in: wire("a") } }, a: { protect: true } }, start)
  const step = stepBetween(start, later)
  const { instances } = applyOptimistically(renamed(start, "a", "a-2"), step)
  expect([instances.get("a-2"), instances.get("a-3")]).toMatchObject([
    { id: "a-2", protect: true },
    { id: "a-3", inputs: { in: wire("a-2") } },
  ])
})

test("a waiting step shows on its own card after a swap of ids, and on none after its card has gone", () => {
  const step = stepBetween(start, edited({ a: { protect: true } }, start))
  const isProtected = (theirs: Blueprint) =>
    [...applyOptimistically(theirs, step).instances.values()].filter(({ protect }) => protect).map(({ id }) => id)
  expect(isProtected(renamed(renamed(renamed(start, "a", "tmp"), "b", "a"), "tmp", "b"))).toEqual(["b"])
  expect(isProtected(edited({ a: { type: "t" } }, edited({ a: null }, start)))).toEqual([])
})

test("Keep mine brings a removed card back, and goes to an unrecognised one only once that is confirmed", () => {
  const step = stepBetween(start, edited({ a: { protect: true } }, start))
  const now = edited({ a: { type: "t" } }, edited({ a: null }, start)).uids
  const problem = { kind: "conflict", severity: "error", message: "", key: "a" } as const
  const [restore, again] = resolutionSteps(step, [problem], "mine", now)
  expect([restore?.after.instances.has("a"), again?.uids.get("a")]).toEqual([true, start.uids.get("a")])
  const confirmed = resolutionSteps(step, [{ ...problem, field: "id" }], "mine", now)
  expect(confirmed.map(({ uids, onClash }) => [uids.get("a"), onClash])).toEqual([[now.get("a"), undefined]])
})

import { expect, test } from "vitest"
import { applyEdit, type Edit } from "./blueprint"
import {
  applyOptimistically,
  EMPTY_BLUEPRINT,
  invertStep,
  rebaseOnRename,
  stepBetween,
  toApiChanges,
} from "./editSteps"

const wire = (instanceId: string) => ({ instanceId, output: "out" })
const edited = (edit: Edit, from = EMPTY_BLUEPRINT) => ({ ...from, instances: applyEdit(from.instances, edit) })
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
  rebaseOnRename([step], "a", "a-2")
  expect([...step.after.instances.values()]).toMatchObject([
    { id: "a-2", protect: true },
    { id: "a-3", inputs: { in: wire("a-2") } },
  ])
})

import { expect, test } from "vitest"
import type { Frame, InstanceState, Operation } from "../api/types"
import { applyFrame, EMPTY_WATCHED_STATE } from "./watchedState"

const state = (key: string, more: Partial<InstanceState> = {}) => ({ key, status: "created", ...more }) as InstanceState
const snapshot = (...operations: Operation[]): Frame => ({
  type: "snapshot",
  seq: 0,
  state: {
    instances: { a: state("a"), "a.x": state("a.x", { parentKey: "a" }), b: state("b") },
    operations,
    problems: [],
    questions: [],
    locked: false,
  },
})
const events = (...events: Extract<Frame, { type: "events" }>["events"]): Frame => ({ type: "events", seq: 1, events })
const live = applyFrame(EMPTY_WATCHED_STATE, snapshot())

test("a change of state replaces that state and nothing else", () => {
  const next = applyFrame(live, events({ kind: "instance", state: state("b", { status: "updating" }) }))
  expect(next.states.get("b")?.status).toBe("updating")
  expect(next.states.get("a")).toBe(live.states.get("a"))
  expect(next.children).toBe(live.children)
  expect(applyFrame(next, snapshot()).states.get("a")).toBe(live.states.get("a"))
})

test("the tree follows removed children and new orphans", () => {
  expect(live.children.get("a")).toEqual(["a.x"])
  const orphaned = state("b", { orphaned: true })
  const next = applyFrame(live, events({ kind: "removed", key: "a.x" }, { kind: "instance", state: orphaned }))
  expect([next.children.size, next.orphans]).toEqual([0, ["b"]])
})

test("an operation gathers its units' outcomes, and stops running if a snapshot lacks it", () => {
  const operation = { id: "1", status: "running", units: { a: {}, b: {} } } as Operation
  const next = applyFrame(
    live,
    events({ kind: "operation", operation }, { kind: "unit", operationId: "1", key: "a", outcome: "changed" }),
  )
  expect(next.operations[0]?.units).toEqual({ a: { outcome: "changed" }, b: {} })
  expect(applyFrame(next, snapshot()).operations).toEqual([])
})

test("a failure stays in view while others end, until the next launch", () => {
  const event = (id: string, status: string) => ({ kind: "operation", operation: { id, status } as Operation }) as const
  const shown = (...all: ReturnType<typeof event>[]) =>
    applyFrame(EMPTY_WATCHED_STATE, events(...all)).operations.map(({ id, status }) => `${id} ${status}`)
  const both = [event("1", "running"), event("2", "running"), event("1", "failed"), event("2", "succeeded")]
  expect(shown(...both)).toEqual(["1 failed", "2 succeeded"])
  expect(shown(...both, event("3", "queued"))).toEqual(["3 queued"])
})

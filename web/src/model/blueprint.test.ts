import { expect, test } from "vitest"
import { applyEdit } from "./blueprint"
import { allWires } from "./wires"

test("a delete takes every kind of wire from the instance along", () => {
  const [a, b] = ["a", "b"].map((instanceId) => ({ instanceId, output: "out" }))
  const before = applyEdit(new Map(), {
    a: { type: "t", args: { text: "hello" } },
    b: { type: "t" },
    c: {
      type: "t",
      inputs: { one: a, many: [a, b] },
      argsFrom: { x: { ...a, path: "p" } },
      secretsFrom: { s: a },
      dependsOn: ["a"],
    },
  })
  const after = applyEdit(before, { a: null })
  expect(allWires(after).map((wire) => wire.source)).toEqual(["b"])
})

import { expect, test } from "vitest"
import { applyEdit, editBetween } from "./blueprint"
import { allWires } from "./wires"

test("the inverse of a delete brings back the instance and every kind of wire from it", () => {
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
  expect(Object.fromEntries(applyEdit(after, editBetween(after, before)))).toMatchObject(Object.fromEntries(before))
})

import { expect, test } from "vitest"
import { applyEdit } from "./blueprint"
import { cloneInstances } from "./clone"

const from = (instanceId: string) => ({ instanceId, output: "out" })

test("copies get free ids, keep the wires that have a source, and lose movedFrom", () => {
  const project = applyEdit(new Map(), { a: { type: "t" }, kept: { type: "t" } })
  const pasted = applyEdit(new Map(), {
    a: { type: "t", name: "First", movedFrom: "old", argsFrom: { x: from("absent") } },
    "a-2": {
      type: "t",
      inputs: { many: [from("a"), from("kept"), from("absent")], one: from("absent") },
      secretsFrom: { key: { env: "KEY" } },
      dependsOn: ["a", "absent"],
    },
  })
  const places = new Map([["a", { x: 1, y: 2 }]])
  expect(cloneInstances([...pasted.values()], places, project, (id) => project.has(id))).toEqual({
    "a-3": { type: "t", name: "First copy", position: { x: 1, y: 2 } },
    "a-2": {
      type: "t",
      inputs: { many: [from("a-3"), from("kept")] },
      secretsFrom: { key: { env: "KEY" } },
      dependsOn: ["a-3"],
    },
  })
})

test("a copy keeps the options of a plugin's card, also a mark that is turned off", () => {
  const options = { retain: true, ignoreChanges: ["tags"], mark: false }
  const pasted = applyEdit(new Map(), { a: { type: "t", protect: false, ...options } })
  expect(cloneInstances([...pasted.values()], new Map(), new Map(), () => false)).toEqual({
    a: { type: "t", ...options },
  })
})

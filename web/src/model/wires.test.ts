import { expect, test } from "vitest"
import { buildEdges, buildNodes } from "../canvas/buildGraph"
import { applyEdit, type Edit } from "./blueprint"
import { cloneInstances } from "./clone"
import type { Library } from "./library"
import { renameInstances } from "./renameInstance"
import { allWires, connectEdit, connectionValidator, type Port, removeEdit } from "./wires"

const component = {
  inputs: { one: { entity: "base" }, many: { entity: "any", multiple: true }, other: { entity: "other" } },
  outputs: { out: { entity: "derived" }, all: { entity: "derived", multiple: true } },
}
const library = {
  components: new Map([["t", component]]),
  entities: new Map([["derived", { title: "Derived", extends: ["base"] }]]),
} as Library
const ref = (instanceId: string) => ({ instanceId, output: "out" })
const instances = applyEdit(new Map(), {
  a: { type: "t" },
  b: { type: "t", inputs: { one: ref("a"), many: ref("a") } },
  c: { type: "t", dependsOn: ["b"], argsFrom: { host: ref("d") }, secretsFrom: { key: { env: "KEY" } } },
  d: { type: "t" },
})
const output = (id: string, name = "out"): Port => ({ id, side: "outputs", name })
const input = (id: string, name: string): Port => ({ id, side: "inputs", name })

test.each([
  [output("a"), input("d", "one"), undefined],
  [output("a", "all"), input("d", "many"), undefined],
  [output("a"), input("d", "other"), "“other” takes other, and this wire carries Derived."],
  [output("a", "all"), input("d", "one"), "“one” takes one value, and this wire carries several."],
  [output("c"), input("a", "one"), "This wire would close a cycle."],
  [output("a"), input("a", "one"), "This wire would close a cycle."],
  [output("a"), input("b", "many"), "These ports are already wired."],
  [output("a"), output("d"), "A wire runs from an output to an input."],
])("a wire between %j and %j gets the same answer from either end", (one, other, answer) => {
  expect(connectionValidator(library, instances, one)(other)).toBe(answer)
  expect(connectionValidator(library, instances, other)(one)).toBe(answer)
})

test("a single input trades its wire, and a multiple one gains it at the end", () => {
  expect(connectEdit(library, instances, output("d"), input("b", "one"))).toEqual({ b: { inputs: { one: ref("d") } } })
  expect(connectEdit(library, instances, output("d"), input("b", "many"))).toEqual({
    b: { inputs: { many: [ref("a"), ref("d")] } },
  })
})

test("wires of every kind are removed in one edit", () => {
  expect(removeEdit(instances, [], allWires(instances))).toEqual({
    b: { inputs: { one: null, many: null } },
    c: { dependsOn: null, argsFrom: { host: null } },
  })
  expect(removeEdit(instances, ["b", "d"], allWires(instances))).toEqual({ b: null, d: null })
})

test("moving one card redraws that card alone", () => {
  const graph = { instances, library, children: new Map(), orphans: [], lastSeen: new Map() }
  const moved = { ...graph, instances: applyEdit(instances, { b: { position: { x: -9, y: -9 } } }) }
  const [nodes, edges] = [buildNodes([], graph), buildEdges([], graph)]
  expect(buildNodes(nodes, moved).filter((node) => !nodes.includes(node))).toMatchObject([{ id: "b" }])
  expect(buildEdges(edges, moved).filter((edge) => edges.includes(edge))).toHaveLength(4)
})

test("a wire from another project is not taken for one from a local card of the same id", () => {
  const remote = { project: "shared", ...ref("ca") }
  const start = applyEdit(new Map(), { ca: { type: "t" }, app: { type: "t", inputs: { one: remote } } })
  const inputsAfter = (edit: Edit) => applyEdit(start, edit).get("app")?.inputs
  expect(inputsAfter({ ca: null })).toEqual({ one: remote })
  expect(renameInstances(start, new Map([["ca", "own"]])).get("app")?.inputs).toEqual({ one: remote })
  const from: Port = { id: "ca", side: "outputs", name: "out" }
  const rewired = connectEdit(library, start, from, { id: "app", side: "inputs", name: "one" })
  expect(inputsAfter(rewired)).toEqual({ one: ref("ca") })
  const copies = cloneInstances([...start.values()], new Map(), start, (id) => start.has(id))
  expect(copies["app-2"]?.inputs).toEqual({ one: remote })
})

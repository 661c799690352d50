import { expect, test } from "vitest"
import { applyEdit, uniqueIdForType } from "./blueprint"
import { mergePatch, patchBetween } from "./json"
import { fieldPath } from "./paths"
import { controlFor, parseNumber } from "./schema"
import { formatValue, leaves, SECRET_MASK } from "./values"

test("the patch between two values names only what differs, and turns one into the other", () => {
  const before = { keep: 1, drop: 2, nested: { keep: [1], change: "a" } }
  const after = { keep: 1, nested: { keep: [1], change: "b" }, add: { list: [] } }
  const patch = patchBetween(before, after)
  expect(patch).toEqual({ drop: null, nested: { change: "b" }, add: { list: [] } })
  expect(mergePatch(before, patch)).toEqual(after)
})

test("names that objects inherit are ordinary names", () => {
  const value = JSON.parse('{"__proto__": {"a": 1}, "constructor": 2}')
  expect(JSON.stringify(mergePatch({}, patchBetween({}, value)))).toBe(JSON.stringify(value))
})

test("an edit creates and deletes, and does not bring back what someone else deleted", () => {
  const made = applyEdit(new Map(), { a: { type: "x.y" }, b: { type: "x.y" } })
  const edited = applyEdit(made, { b: null, gone: { position: { x: 1, y: 2 } } })
  expect([...edited.values()]).toEqual([{ id: "a", name: "a", type: "x.y", args: {}, inputs: {} }])
})

test("a new id is the first that is free", () => {
  expect(uniqueIdForType("tls.key", (id) => ["key", "key-2"].includes(id))).toBe("key-3")
})

test("a number is never rounded", () => {
  expect(parseNumber("8080")).toBe(8080)
  expect(parseNumber("12345678901234567890")).toBe("12345678901234567890")
  for (const text of ["", "0x10", "1e999", "ten"]) expect(() => parseNumber(text)).toThrow("not a number")
})

test("a value that its schema's control cannot hold gets one that can", () => {
  expect(controlFor({ type: "string" }, "a\nb")).toBe("text")
  expect(controlFor({ type: "array" }, "a")).toBe("json")
  expect(controlFor({ type: ["integer", "null"] }, undefined)).toBe("number")
})

test("values are listed by the server's paths, with secrets masked", () => {
  expect(fieldPath("args.tags", "a.b")).toBe('args.tags["a.b"]')
  const value = { peers: [{ key: { $secret: true }, ips: ["a", "b"] }] }
  expect(leaves(value).map(([path, leaf]) => `${path} ${formatValue(leaf)}`)).toEqual([
    `peers[0].key ${SECRET_MASK}`,
    "peers[0].ips a, b",
  ])
})

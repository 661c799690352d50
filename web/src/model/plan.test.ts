import { expect, test } from "vitest"
import type { Action, Step } from "../api/types"
import { actionOf, collapseUnknowns, formatPlanValue, planSections, trimCommonPrefix } from "./plan"

const step = (key: string, action: Action, inner: Action = action): Step => ({
  key,
  action,
  reasons: [],
  resources: [{ name: "it", type: "fs.file", action: inner, changes: [] }],
})

test("what deletes, replaces or adopts comes first, also from inside an update", () => {
  const steps = [step("a", "create"), step("b", "create", "adopt"), step("c", "update", "replace")]
  const listed = planSections([...steps, step("d", "update", "destroy")])
  expect(listed.map(([title, [first]]) => `${title} ${first?.key}`)).toEqual([
    "Deletes d",
    "Replacements c",
    "Adoptions b",
    "Changes a",
  ])
  expect(steps.map(actionOf)).toEqual(["create", "adopt", "replace"])
})

test("secrets and unknowns are put in words at any depth", () => {
  expect(formatPlanValue([{ $secret: true }, { $unknown: true }])).toBe("(secret), (not known yet)")
})

test("long values are cut to where they differ", () => {
  expect(trimCommonPrefix("/srv/www/site/old", "/srv/www/site/new")).toEqual(["…/site/old", "…/site/new"])
  expect(trimCommonPrefix("80", "81")).toEqual(["80", "81"])
})

test("many unknown attributes are folded, and a few are not", () => {
  const unknown = ["a", "b", "c"].map((path) => ({ path, before: "old", after: { $unknown: true } }))
  const size = { path: "size", before: 1, after: 2 }
  expect(collapseUnknowns([...unknown, size])).toEqual({ shown: [size], unknown: ["a", "b", "c"] })
  expect(collapseUnknowns(unknown.slice(1)).shown).toHaveLength(2)
})

test("a reboot is set apart, and a change with an impact is never folded away", () => {
  const changes = ["a", "b", "c", "cores"].map((path) => ({ path, before: 1, after: { $unknown: true } }))
  const vm = { name: "vm", type: "proxmox.vm", action: "update", changes, impacts: { cores: "reboot" } } as const
  const listed = planSections([step("a", "update"), { ...step("b", "update"), resources: [vm] }])
  expect(listed.map(([title]) => title)).toEqual(["Reboots", "Changes"])
  expect(collapseUnknowns(changes, vm.impacts).shown.map(({ path }) => path)).toEqual(["cores"])
})

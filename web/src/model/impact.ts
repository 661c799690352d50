import type { Instance, UnitImpact } from "../api/types"
import type { Instances } from "./blueprint"
import { transitiveClosure } from "./graph"
import { jsonEqual, withField } from "./json"
import type { Tone } from "./status"
import { allWires } from "./wires"

/** Ordered by severity, mildest first. */
const CONSEQUENCES: Record<UnitImpact["consequence"], { label: string; tone: Tone }> = {
  may_run: { label: "May run again", tone: "idle" },
  runs: { label: "Runs again", tone: "busy" },
  may_be_replaced: { label: "May be replaced", tone: "warn" },
  replaced: { label: "Will be replaced", tone: "warn" },
  deleted: { label: "Will be deleted", tone: "bad" },
  may_lose_data: { label: "May lose data", tone: "bad" },
  loses_data: { label: "Loses data", tone: "bad" },
}
const ORDER = Object.keys(CONSEQUENCES)

/** The label and tone of the worst impact among a card's units. */
export function summarizeImpact(impacts: UnitImpact[]) {
  const [worst] = impacts.toSorted((a, b) => ORDER.indexOf(b.consequence) - ORDER.indexOf(a.consequence))
  if (!worst) return undefined
  const { consequence, ifPruned } = worst
  const { label, tone } = CONSEQUENCES[consequence]
  const pruned = `${consequence === "runs" ? "Left standing" : label} if pruned`
  return { consequence, tone, label: ifPruned ? pruned : label, fails: impacts.some(({ error }) => error) }
}

/**
 * The fields that affect a deployment. Sorted, since an optimistic edit orders them differently from the server's
 * answer.
 */
const deployableFields = (instance: Instance | undefined) =>
  instance &&
  Object.entries(instance)
    .filter(([field]) => field !== "name" && field !== "position")
    .sort(([a], [b]) => a.localeCompare(b))

/** The cards that differ in more than their name and place. */
export const editedCards = (before: Instances, after: Instances) =>
  [...new Set([...before.keys(), ...after.keys()])].filter(
    (id) =>
      before.get(id) !== after.get(id) && !jsonEqual(deployableFields(before.get(id)), deployableFields(after.get(id))),
  )

/** The edited cards and all downstream of them, whose impacts for `before` may not hold for `after`. */
export const affectedCards = (before: Instances, after: Instances, alsoFrom: string[] = []) =>
  transitiveClosure(allWires(after), "downstream")([...editedCards(before, after), ...alsoFrom])

export type ArgField = { key: string; arg: string }

export function differsOnlyIn({ key, arg }: ArgField, before: Instances, after: Instances): boolean {
  const rest = (instance: Instance | undefined) =>
    instance && deployableFields({ ...instance, args: withField(instance.args, arg, undefined) })
  return jsonEqual(editedCards(before, after), [key]) && jsonEqual(rest(before.get(key)), rest(after.get(key)))
}

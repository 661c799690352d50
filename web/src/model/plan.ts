import type { Action, Change, Impact, ResourceStep, Step } from "../api/types"
import { groupBy } from "./groupBy"
import { getOwn } from "./json"
import { withMaskedTexts } from "./reasons"
import type { Tone } from "./status"
import { formatValue, isSecret, isUnknown, SECRET_MASK } from "./values"

export const ACTION_TONES: Record<Action, Tone> = {
  create: "good",
  update: "busy",
  replace: "bad",
  destroy: "bad",
  refresh: "idle",
  move: "busy",
  adopt: "warn",
  deferred: "idle",
}

export const IMPACTS: Record<Impact, { tone: Tone; words: string }> = {
  recorded: { tone: "idle", words: "only recorded" },
  live: { tone: "good", words: "live" },
  reboot: { tone: "warn", words: "needs a reboot" },
  replace: { tone: "bad", words: "replaces it" },
}

/** The sections of a plan, riskiest first. */
const SECTIONS = ["Would fail", "Deletes", "Replacements", "Reboots", "Adoptions", "Changes"] as const
export type PlanSection = (typeof SECTIONS)[number]

const hasAction = (step: Step, action: Action) =>
  step.action === action || step.resources.some((it) => it.action === action)

export const isDestructive = (step: Step) => hasAction(step, "destroy") || hasAction(step, "replace")

export const reboots = (step: Step) =>
  step.resources.some(({ action, impacts = {} }) => action !== "replace" && Object.values(impacts).includes("reboot"))

function sectionOf(step: Step): PlanSection {
  if (step.error) return "Would fail"
  if (hasAction(step, "destroy")) return "Deletes"
  if (hasAction(step, "replace")) return "Replacements"
  if (reboots(step)) return "Reboots"
  return hasAction(step, "adopt") || step.resources.some((resource) => resource.adopted) ? "Adoptions" : "Changes"
}

export const planSections = (steps: Step[]) =>
  [...groupBy(steps, sectionOf)].sort(([a], [b]) => SECTIONS.indexOf(a) - SECTIONS.indexOf(b))

/** What a step does at its worst: an update that replaces one of its resources is a replacement. */
export function actionOf(step: Step): Action {
  if (step.action === "update" && hasAction(step, "replace")) return "replace"
  return step.action === "create" && hasAction(step, "adopt") ? "adopt" : step.action
}

export function resourceVerb({ action, possible, retained }: ResourceStep): string {
  if (retained && action === "destroy") return "forget"
  return possible ? `may ${action}` : action
}

/** A value on one line, with secrets and unknowns in words. */
export function formatPlanValue(value: unknown): string {
  if (value === "") return "(empty)"
  return isSecret(value) ? "(secret)" : formatValue(value).replaceAll(SECRET_MASK, "(secret)")
}

/** Two texts without the long start that they share, so that a short line shows where they part. */
export function trimCommonPrefix(before: string, after: string): [string, string] {
  let shared = 0
  while (shared < before.length && before[shared] === after[shared]) shared++
  if (shared <= 10 || before === after) return [before, after]
  return [`…${before.slice(shared - 6)}`, `…${after.slice(shared - 6)}`]
}

/** With more unknown attributes than this, a resource shows them collapsed into one line. */
const MAX_UNKNOWNS_SHOWN = 2

/** Splits a resource's changes into those to show, and the paths of unknown values that would crowd them out. */
export function collapseUnknowns(
  changes: Change[],
  impacts?: ResourceStep["impacts"],
): { shown: Change[]; unknown: string[] } {
  const isCollapsible = ({ path, after }: Change) => isUnknown(after) && !getOwn(impacts, path)
  const unknown = changes.filter(isCollapsible).map(({ path }) => path)
  if (unknown.length <= MAX_UNKNOWNS_SHOWN) return { shown: changes, unknown: [] }
  return { shown: changes.filter((change) => !isCollapsible(change)), unknown }
}

/** The changes of some steps, those that overwrite a value first. */
export function changesOf(steps: Step[]): Change[] {
  const changes = steps
    .flatMap((step) => step.resources)
    .flatMap((resource) => collapseUnknowns(withMaskedTexts(resource)).shown)
  return [...changes.filter(({ before }) => before !== null), ...changes.filter(({ before }) => before === null)]
}

/** The verb for steps that share an action. It is "may replace" if every replacement depends on an unknown value. */
export function verbOf(steps: Step[]): string {
  const [action = "update"] = steps.map(actionOf)
  const replaced = steps.flatMap((step) => step.resources).filter((resource) => resource.action === "replace")
  return action === "replace" && replaced.every((resource) => resource.possible) ? "may replace" : action
}

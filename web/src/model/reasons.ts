import type { Change, Reason, ResourceStep } from "../api/types"
import { longTexts } from "./diff"
import { getOwn } from "./json"
import { isSecret, isUnknown } from "./values"

/** The changes, each with its masked texts in place of its secrets if it has any. */
export function withMaskedTexts({ changes = [], masked }: Pick<Reason, "changes" | "masked">): Change[] {
  return changes.map((change) => {
    const texts = getOwn(masked, change.path)
    if (!texts) return change
    const before = texts.before ?? (isSecret(change.before) ? "(secret)" : change.before)
    return { ...change, before, after: texts.after ?? change.after }
  })
}

/**
 * The changes that tell more than a reason's message does, less the diffs that one of `resources` shows too. An arg goes
 * by its own name.
 */
export function reasonChanges(reason: Reason, resources: ResourceStep[] = []): Change[] {
  if (reason.kind === "drifted") return []
  const isRepeated = (change: Change) =>
    longTexts(change) &&
    resources.flatMap(withMaskedTexts).some(({ before, after }) => before === change.before && after === change.after)
  return withMaskedTexts(reason)
    .filter(({ before, after }) => !isUnknown(after) && !(isSecret(before) && isSecret(after)))
    .filter((change) => !isRepeated(change))
    .map((change) => ({ ...change, path: change.path.replace(/^args\./, "") }))
}

import type { Problem } from "../api/types"
import { isWithin } from "../model/paths"
import { problemKey } from "../ui/Callout"

export const problemsAt = (problems: Problem[], path: string) =>
  problems.filter((problem) => isWithin(problem.field ?? "", path))

/** Beside its field, a problem need not name the instance and the field again. */
function shortMessage({ message, key, field }: Problem): string {
  const text = message.replace(`instance \`${key}\`, \`${field}\`: `, "")
  return text.charAt(0).toUpperCase() + text.slice(1)
}

export const FieldProblems = ({ problems }: { problems: Problem[] }) =>
  problems.map((problem) => (
    <p key={problemKey(problem)} className="field-problem">
      {shortMessage(problem)}
    </p>
  ))

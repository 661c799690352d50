import { useState } from "react"
import type { Operation } from "../api/types"
import { isWithin } from "../model/values"
import { Callout, Failure } from "../ui/Callout"
import { LogView } from "./LogView"
import { OPERATIONS } from "./operations"
import { useHistory } from "./useHistory"

const runsOf = (operation: Operation, of: string) =>
  Object.entries(operation.units).filter(([key]) => isWithin(key, of))

/** The logs of the recent operations that ran the instance `of`. */
export function Logs({ of }: { of: string }) {
  const history = useHistory()
  const [picked, setPicked] = useState<string>()
  if (history.error !== undefined) return <Failure error={history.error} />
  if (!history.operations) return null
  const operations = history.operations.filter((it) => runsOf(it, of).some(([, run]) => run.outcome !== "unchanged"))
  const shown = operations.find(({ id }) => id === picked) ?? operations[0]
  if (!shown) return <p className="blank">No recent operation has run it.</p>
  const failures = runsOf(shown, of).filter(([, run]) => run.outcome === "failed")
  return (
    <>
      <select
        className="input"
        aria-label="Operation"
        value={shown.id}
        onChange={(event) => setPicked(event.target.value)}
      >
        {operations.map(({ id, type, status, startedAt }) => (
          <option key={id} value={id}>
            {`${OPERATIONS[type].title} · ${status} · ${new Date(startedAt).toLocaleString()}`}
          </option>
        ))}
      </select>
      {failures.length > 0 && (
        <Callout tone="bad">{failures.map(([key, run]) => `${key}: ${run.error ?? "failed"}`).join("\n")}</Callout>
      )}
      <LogView key={`${shown.id} ${of}`} operation={shown.id} of={of} />
    </>
  )
}

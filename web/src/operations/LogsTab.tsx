import { History } from "lucide-react"
import { useState } from "react"
import { isWithin } from "../model/paths"
import { Callout, ErrorCallout } from "../ui/Callout"
import { IconButton } from "../ui/IconButton"
import { LogView } from "./LogView"
import { OPERATIONS } from "./labels"
import { useHistory } from "./useHistory"

/** The logs of the operations that ran the instance `of`, opened on the last. Key it by `of`. */
export function LogsTab({ of }: { of: string }) {
  const { operations, error, older } = useHistory(of)
  const [picked, setPicked] = useState<string>()
  if (error !== undefined) return <ErrorCallout error={error} />
  if (!operations) return null
  const shown = operations.find(({ id }) => id === picked) ?? operations[0]
  if (!shown) return <p className="empty-message">No operation has run it yet.</p>
  const failures = Object.entries(shown.units).filter(([key, run]) => isWithin(key, of) && run.outcome === "failed")
  return (
    <>
      <div className="row">
        <select
          className="input"
          aria-label="Operation"
          value={shown.id}
          onChange={(event) => setPicked(event.target.value)}
        >
          {operations.map(({ id, type, action, status, startedAt }) => (
            <option key={id} value={id}>
              {`${OPERATIONS[type].title}${action ? ` ${action.name}` : ""} · ${status} · ${new Date(startedAt).toLocaleString()}`}
            </option>
          ))}
        </select>
        {older && <IconButton icon={History} label="List older runs" onClick={older} />}
      </div>
      {failures.map(([key, run]) => (
        <Callout key={key} tone="bad">{`${key === of ? "" : `${key}: `}${run.error ?? "failed"}`}</Callout>
      ))}
      <LogView key={`${shown.id} ${of}`} operation={shown.id} of={of} />
    </>
  )
}

import type { Operation } from "../api/types"
import { withMaskedTexts } from "../model/reasons"
import { rollbackStatus, unitOutcome } from "../model/status"
import { Status } from "../ui/Status"
import { Changes } from "./Changes"
import "./plan.css"

/** For each unit that an operation changed or destroyed: the args, wires, secrets and definition that differed. */
export function OperationChanges({ operation }: { operation: Operation }) {
  const units = Object.entries(operation.units).filter(([, run]) => run.changes || run.effect === "destroyed")
  if (units.length === 0) return <p className="empty-message">It changed no arg, wire, secret or definition.</p>
  return (
    <ul className="unit-changes" aria-label="Changes">
      {units.map(([key, run]) => {
        const outcome = unitOutcome(run)
        return (
          <li key={key}>
            <div className="row">
              <strong className="truncate">{key}</strong>
              {outcome && <Status {...outcome} />}
              {run.rollback && <Status {...rollbackStatus(run.rollback)} />}
            </div>
            <Changes changes={withMaskedTexts({ ...run, changes: run.changes ?? [] })} />
          </li>
        )
      })}
    </ul>
  )
}

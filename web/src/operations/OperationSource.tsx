import { Undo2 } from "lucide-react"
import type { Operation } from "../api/types"
import { openPlan } from "../store/panels"
import { usePermissionDenial } from "../store/permissions"
import { useSelectedKeys } from "../store/selection"

export const shortCommit = ({ source }: Operation) =>
  source && `${source.commit.slice(0, 8)}${source.dirty ? " (dirty)" : ""}`

/** Who launched an operation and from which commit, and the way back to what it left deployed. */
export function OperationSource({ operation }: { operation: Operation }) {
  const { id, launchedBy, source, rollback } = operation
  const selected = useSelectedKeys()
  const denial = usePermissionDenial("operator")
  const button = (keys: string[], label: string) => (
    <button
      type="button"
      className="button"
      title={denial ?? "Plans the way back to what was deployed after this operation"}
      disabled={denial !== undefined}
      onClick={() => openPlan("update", keys, {}, { to: id })}
    >
      <Undo2 /> {label}
    </button>
  )
  return (
    <header className="operation-source">
      <p className="muted">
        <code>{id}</code>
        {launchedBy && ` by ${launchedBy}`}
        {source && " from "}
        {source && <code title={source.commit}>{shortCommit(operation)}</code>}
        {rollback?.to && `, back to ${rollback.to}`}
      </p>
      {selected.length > 0 && button(selected, `Roll back ${selected.length} selected`)}
      {button([], "Roll back to this")}
    </header>
  )
}

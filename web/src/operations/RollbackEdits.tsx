import type { RollbackPlan } from "../api/types"
import { Changes } from "./Changes"
import "./plan.css"

/** Where a rollback goes, and what it writes into the blueprint. */
export function RollbackEdits({ to, edits }: RollbackPlan) {
  const instances = Object.entries(edits)
  return (
    <section className="rollback-edits" aria-label="Blueprint edits">
      <p className="muted">
        Back to {to ? <code>{to}</code> : "what was first recorded"}.{" "}
        {instances.length > 0 ? "This is written into the blueprint:" : "The blueprint says that already."}
      </p>
      <ul className="unit-changes">
        {instances.map(([id, changes]) => (
          <li key={id}>
            <strong className="truncate">{id}</strong>
            <Changes changes={changes} />
          </li>
        ))}
      </ul>
    </section>
  )
}

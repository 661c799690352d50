import { CalendarSync } from "lucide-react"
import { openPlan } from "../store/panels"
import { usePermissionDenial } from "../store/permissions"
import { useProject } from "../store/project"

/** Shown for a unit that has a certificate, and for a composite with such a unit below it. */
export function RenewButton({ id }: { id: string }) {
  const renewable = useProject(({ states, children }) => {
    const has = (key: string): boolean => {
      const state = states.get(key)
      return (state?.renewable === true && !state.orphaned) || (children.get(key) ?? []).some(has)
    }
    return has(id)
  })
  const denial = usePermissionDenial("operator")
  if (!renewable) return null
  return (
    <div className="row">
      <button
        type="button"
        className="button"
        disabled={denial !== undefined}
        title={denial ?? "Issues its certificates anew, and updates what uses them"}
        onClick={() => openPlan("update", [id], { renew: true })}
      >
        <CalendarSync /> Renew now…
      </button>
    </div>
  )
}

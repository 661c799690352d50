import { useProject } from "../store/project"
import { useUnloadGuard } from "../ui/unloadGuard"
import "./edit-conflicts.css"

const CAUSES_SHOWN = 4

/**
 * Shows the oldest edit that the server refused as a conflict, until the user keeps their version or takes the other.
 */
export function EditConflicts() {
  const [conflict, ...later] = useProject((project) => project.conflicts)
  useUnloadGuard(conflict !== undefined)
  if (!conflict) return null
  const more = conflict.causes.length - CAUSES_SHOWN
  return (
    <div key={conflict.id} className="edit-conflicts callout floating nokey" data-tone="warn" role="alert">
      <strong>Your edit is not saved yet: this was also changed elsewhere.</strong>
      <ul>
        {conflict.causes.slice(0, CAUSES_SHOWN).map((cause) => (
          <li key={cause}>{cause.replaceAll("`", "")}</li>
        ))}
        {more > 0 && <li>and {more} more</li>}
      </ul>
      <div className="row">
        <button type="button" className="button" onClick={() => conflict.resolve("mine")}>
          Keep mine
        </button>
        <button type="button" className="button" onClick={() => conflict.resolve("theirs")}>
          Take theirs
        </button>
        {later.length > 0 && <span className="muted">{later.length} more after this one</span>}
      </div>
    </div>
  )
}

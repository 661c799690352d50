import { X } from "lucide-react"
import { use } from "react"
import type { Instance } from "../api/types"
import { ReadOnlyContext } from "../form/contexts"
import { isWithin } from "../model/paths"
import { useOpenProject, useProject } from "../store/project"
import { IconButton } from "../ui/IconButton"

/** `movedFrom` cannot be cleared while a move is pending: the next update would create everything again. */
export function MovedFromField({ instance: { id, movedFrom } }: { instance: Instance }) {
  const { edit } = useOpenProject()
  const readOnly = use(ReadOnlyContext)
  const waiting = useProject(
    ({ states }) =>
      Boolean(movedFrom) &&
      [...states.values()].some(
        ({ key, outdated }) => isWithin(key, id) && outdated.some(({ kind }) => kind === "moved"),
      ),
  )
  if (!movedFrom) return null
  const keys = typeof movedFrom === "string" ? movedFrom : Object.values(movedFrom).join(", ")
  return (
    <div className="field">
      <div className="field-head">
        <span>Moved from</span>
      </div>
      <div className="wire-row">
        <code className="truncate" title={keys}>
          {keys}
        </code>
        {!readOnly && !waiting && (
          <IconButton icon={X} label="Clear Moved from" onClick={() => edit({ [id]: { movedFrom: null } })} />
        )}
      </div>
      <p className="field-notes">
        {waiting
          ? "What is deployed follows at the next update."
          : "Nothing is waiting to move, so this can be cleared."}
      </p>
    </div>
  )
}

import { Unplug } from "lucide-react"
import { useState } from "react"
import { api } from "../api/client"
import { usePermissionDenial } from "../store/permissions"
import { useOpenProject, useProject } from "../store/project"
import { notifyError } from "../store/toasts"
import { Callout } from "../ui/Callout"
import { ConfirmDialog } from "../ui/ConfirmDialog"

/** The runners that block a unit, or any unit of a composite, with commas between. */
export const useBlockingRunners = (id: string) =>
  useProject(({ states, children }) => {
    const below = (key: string): string[] => [key, ...(children.get(key) ?? []).flatMap(below)]
    return [...new Set(below(id).flatMap((key) => states.get(key)?.blockedBy ?? []))].join(", ")
  })

export function BlockedCallout({ id, runners }: { id: string; runners: string }) {
  const { name: project } = useOpenProject()
  const denial = usePermissionDenial("admin")
  const [confirming, setConfirming] = useState(false)
  return (
    <Callout tone="warn">
      <strong className="row">
        <Unplug /> The runner {runners} is out of touch
      </strong>
      It began a write and has not reported how it ended. Nothing can run here until it is back, or an admin releases
      this instance.
      {!denial && (
        <div className="row">
          <button type="button" className="button danger" onClick={() => setConfirming(true)}>
            Release…
          </button>
        </div>
      )}
      {confirming && (
        <ConfirmDialog
          action="Release"
          subject={id}
          keep="Keep waiting"
          onConfirm={() => api.release(project, id).catch(notifyError)}
          onClose={() => setConfirming(false)}
        >
          {`Make sure first that ${runners} has stopped: if it is still writing, the next update could make the same object twice. Its open writes are then in doubt, and what it reports later is discarded.`}
        </ConfirmDialog>
      )}
    </Callout>
  )
}

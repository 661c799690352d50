import { useState } from "react"
import { api } from "../api/client"
import { review } from "../operate/operations"
import { report } from "../store/notices"
import { useOpenProject, useRunning } from "../store/project"
import { Callout } from "../ui/Callout"
import { Modal } from "../ui/Modal"

export function Orphan({ id }: { id: string }) {
  const { name: project } = useOpenProject()
  const running = useRunning()
  const [asking, setAsking] = useState(false)
  const close = () => setAsking(false)
  return (
    <Callout tone="warn">
      It is no longer in the blueprint, and what it made is still there.
      <div className="row">
        <button type="button" className="button danger" disabled={running} onClick={() => review("destroy", [id])}>
          Destroy…
        </button>
        <button type="button" className="button" disabled={running} onClick={() => setAsking(true)}>
          Forget…
        </button>
      </div>
      {asking && (
        <Modal title={`Forget ${id}?`} onClose={close}>
          <p className="modal-body">
            Wirebay drops its records and leaves its objects standing. This cannot be undone.
          </p>
          <div className="modal-foot">
            <button type="button" className="button" onClick={close}>
              Keep it
            </button>
            <button
              type="button"
              className="button primary danger"
              onClick={() => api.forget(project, id).catch(report).finally(close)}
            >
              Forget
            </button>
          </div>
        </Modal>
      )}
    </Callout>
  )
}

import { useState } from "react"
import { api } from "../api/client"
import type { Edit } from "../model/blueprint"
import { own } from "../model/json"
import { rounded } from "../model/layout"
import { review } from "../operate/operations"
import { useLack } from "../store/access"
import { select, useBoard } from "../store/board"
import { report } from "../store/notices"
import { useOrphan } from "../store/orphans"
import { useOpenProject, useRunning } from "../store/project"
import { Callout } from "../ui/Callout"
import { Confirm } from "./Confirm"

export function Orphan({ id }: { id: string }) {
  const { name: project, edit, settled } = useOpenProject()
  const running = useRunning()
  const [asking, setAsking] = useState(false)
  const close = () => setAsking(false)
  const [noEditor, noOperator, noAdmin] = [useLack("editor"), useLack("operator"), useLack("admin")]
  const restorable = useOrphan(id) !== undefined

  async function restore() {
    // Which of its wires still fit depends on the blueprint as it is now.
    await settled()
    const orphan = own(await api.orphans(project), id)
    if (!orphan) throw new Error(`${id} is no longer an orphan.`)
    // A card that was renamed and then removed is deployed under its old id.
    const [patch, { id: card, position }] = [orphan.restore as Edit, orphan.instance]
    const at = useBoard.getState().nodes.find((node) => node.id === id)?.position
    edit({ ...patch, [card]: { ...patch[card], position: position && at && rounded(at) } }, { added: "restored" })
    select(card)
  }

  return (
    <Callout tone="warn">
      It is no longer in the blueprint, and what it made is still there.
      <div className="row">
        {restorable && (
          <button
            type="button"
            className="button"
            disabled={!!noEditor}
            title={noEditor}
            onClick={() => restore().catch(report)}
          >
            Restore
          </button>
        )}
        <button
          type="button"
          className="button danger"
          disabled={running || !!noOperator}
          title={noOperator}
          onClick={() => review("destroy", [id])}
        >
          Destroy…
        </button>
        <button
          type="button"
          className="button"
          disabled={running || !!noAdmin}
          title={noAdmin}
          onClick={() => setAsking(true)}
        >
          Forget…
        </button>
      </div>
      {asking && (
        <Confirm action="Forget" subject={id} onConfirm={() => api.forget(project, id).catch(report)} onClose={close}>
          Wirebay drops its records and leaves its objects standing.
        </Confirm>
      )}
    </Callout>
  )
}

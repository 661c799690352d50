import { useState } from "react"
import { api } from "../api/client"
import type { Edit } from "../model/blueprint"
import { roundPosition } from "../model/geometry"
import { getOwn } from "../model/json"
import { renameCards, useCanvasStore } from "../store/canvas"
import { useOrphan } from "../store/orphans"
import { openPlan } from "../store/panels"
import { usePermissionDenial } from "../store/permissions"
import { useOpenProject } from "../store/project"
import { selectInstance } from "../store/selection"
import { notifyError } from "../store/toasts"
import { Callout } from "../ui/Callout"
import { ConfirmDialog } from "../ui/ConfirmDialog"

export function OrphanCallout({ id }: { id: string }) {
  const { name: project, edit, settled } = useOpenProject()
  const [confirming, setConfirming] = useState(false)
  const close = () => setConfirming(false)
  const [noEditor, noOperator, noAdmin] = [
    usePermissionDenial("editor"),
    usePermissionDenial("operator"),
    usePermissionDenial("admin"),
  ]
  const restorable = useOrphan(id) !== undefined

  async function restore() {
    // Which of its wires still fit depends on the blueprint as it is now.
    await settled()
    const orphan = getOwn(await api.orphans(project), id)
    if (!orphan) throw new Error(`${id} is no longer an orphan.`)
    // A card that was renamed and then removed is deployed under its old id.
    const [patch, { id: card, position }] = [orphan.restore as Edit, orphan.instance]
    const at = useCanvasStore.getState().nodes.find((node) => node.id === id)?.position
    if (card !== id) renameCards(new Map([[id, card]]))
    edit({ ...patch, [card]: { ...patch[card], position: position && at && roundPosition(at) } }, { added: "restored" })
    selectInstance(card)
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
            onClick={() => restore().catch(notifyError)}
          >
            Restore
          </button>
        )}
        <button
          type="button"
          className="button danger"
          disabled={!!noOperator}
          title={noOperator}
          onClick={() => openPlan("destroy", [id])}
        >
          Destroy…
        </button>
        <button
          type="button"
          className="button"
          disabled={!!noAdmin}
          title={noAdmin}
          onClick={() => setConfirming(true)}
        >
          Forget…
        </button>
      </div>
      {confirming && (
        <ConfirmDialog
          action="Forget"
          subject={id}
          onConfirm={() => api.forget(project, id).catch(notifyError)}
          onClose={close}
        >
          Wirebay drops its records and leaves its objects standing.
        </ConfirmDialog>
      )}
    </Callout>
  )
}

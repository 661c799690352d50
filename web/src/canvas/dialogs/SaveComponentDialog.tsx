import { useState } from "react"
import { api } from "../../api/client"
import { uniqueId } from "../../model/blueprint"
import { pluralize } from "../../model/text"
import { loadLibrary } from "../../store/library"
import { selectInstance } from "../../store/selection"
import { ErrorCallout } from "../../ui/Callout"
import { Modal } from "../../ui/Modal"
import { focusCard } from "../commands/navigate"
import { isIdTakenIn, useCanvasContext } from "../context"
import { closeDialogAndRefocus } from "./store"

const LABELS = { title: "Title", type: "Type", id: "Id of the new card" }

export function SaveComponentDialog({ ids }: { ids: string[] }) {
  const context = useCanvasContext()
  const { project } = context
  const [typed, setTyped] = useState<Partial<typeof LABELS>>({})
  const [error, setError] = useState<unknown>()
  const [saving, setSaving] = useState(false)
  // The type and the id follow the title until they are typed in.
  const stem =
    typed.title
      ?.toLowerCase()
      .match(/[a-z][a-z\d]*/g)
      ?.join("-") ?? "component"
  const values = { title: "", type: `my.${stem}`, id: uniqueId(stem, isIdTakenIn(context)), ...typed }

  async function save() {
    await project.settled()
    const { edit } = await api.saveComponent(project.name, { instanceIds: ids, ...values })
    project.recordServerEdit(edit)
    await Promise.all([project.settled(), loadLibrary()])
    closeDialogAndRefocus()
    selectInstance(values.id)
    focusCard(values.id)
  }

  return (
    <Modal title="Save as component" onClose={closeDialogAndRefocus}>
      <form
        onSubmit={(event) => {
          event.preventDefault()
          setSaving(true)
          save()
            .catch(setError)
            .finally(() => setSaving(false))
        }}
      >
        <div className="modal-body">
          <p className="muted">
            A new component in your library takes the place of {pluralize(ids.length, "card")}. What is deployed moves
            into it at the next update.
          </p>
          {(["title", "type", "id"] as const).map((name) => (
            <label key={name} className="labelled">
              {LABELS[name]}
              <input
                className="input"
                required
                autoComplete="off"
                spellCheck={false}
                value={values[name]}
                onChange={(event) => setTyped({ ...typed, [name]: event.target.value })}
              />
            </label>
          ))}
          {error !== undefined && <ErrorCallout error={error} />}
        </div>
        <div className="modal-foot">
          <button type="button" className="button" onClick={closeDialogAndRefocus}>
            Cancel
          </button>
          <button type="submit" className="button primary" disabled={saving}>
            Save component
          </button>
        </div>
      </form>
    </Modal>
  )
}

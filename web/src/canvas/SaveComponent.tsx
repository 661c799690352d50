import { useState } from "react"
import { api } from "../api/client"
import { freeName } from "../model/blueprint"
import { count } from "../model/values"
import { select } from "../store/board"
import { loadLibrary } from "../store/workspace"
import { Failure } from "../ui/Callout"
import { Modal } from "../ui/Modal"
import { focusCard, useDesk } from "./desk"
import { takenIn } from "./editing"
import { leavePicker } from "./Picker"

const LABELS = { title: "Title", type: "Type", id: "Id of the new card" }

export function SaveComponent({ ids }: { ids: string[] }) {
  const desk = useDesk()
  const { project } = desk
  const [typed, setTyped] = useState<Partial<typeof LABELS>>({})
  const [error, setError] = useState<unknown>()
  const [saving, setSaving] = useState(false)
  // The type and the id follow the title until they are typed in.
  const stem =
    typed.title
      ?.toLowerCase()
      .match(/[a-z][a-z\d]*/g)
      ?.join("-") ?? "component"
  const values = { title: "", type: `my.${stem}`, id: freeName(stem, takenIn(desk)), ...typed }

  async function save() {
    await project.settled()
    const { edit } = await api.saveComponent(project.name, { instanceIds: ids, ...values })
    project.madeElsewhere(edit)
    await Promise.all([project.settled(), loadLibrary()])
    leavePicker()
    select(values.id)
    focusCard(values.id)
  }

  return (
    <Modal title="Save as component" onClose={leavePicker}>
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
            A new component in your library takes the place of {count(ids.length, "card")}. What is deployed moves into
            it at the next update.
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
          {error !== undefined && <Failure error={error} />}
        </div>
        <div className="modal-foot">
          <button type="button" className="button" onClick={leavePicker}>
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

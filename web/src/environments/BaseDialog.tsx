import { useState } from "react"
import { api } from "../api/client"
import type { Inheritance, InheritanceEdit } from "../api/types"
import { useOpenProject } from "../store/project"
import { ErrorCallout } from "../ui/Callout"
import { Modal } from "../ui/Modal"
import { InheritanceFields } from "./InheritanceFields"

export function BaseDialog({ inheritance, onClose }: { inheritance: Inheritance; onClose: () => void }) {
  const { name, settled } = useOpenProject()
  const [value, setValue] = useState<InheritanceEdit>({
    extends: inheritance.extends ?? null,
    abstract: inheritance.abstract,
  })
  const [error, setError] = useState<unknown>()
  async function save() {
    await settled()
    await api.setInheritance(name, value)
    onClose()
  }
  return (
    <Modal title={`The base of ${name}`} onClose={onClose}>
      <div className="modal-body">
        <InheritanceFields project={name} value={value} onChange={setValue} />
        {error !== undefined && <ErrorCallout error={error} />}
      </div>
      <div className="modal-foot">
        <button type="button" className="button" onClick={onClose}>
          Cancel
        </button>
        <button type="button" className="button primary" onClick={() => save().catch(setError)}>
          Save
        </button>
      </div>
    </Modal>
  )
}

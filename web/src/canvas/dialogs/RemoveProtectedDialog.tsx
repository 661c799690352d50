import { Modal } from "../../ui/Modal"
import { closeDialogAndRefocus } from "./store"

export function RemoveProtectedDialog({ names, remove }: { names: string[]; remove: () => void }) {
  const [one] = names.length === 1 ? names : []
  return (
    <Modal
      title={one ? `Remove the protected card “${one}”?` : `Remove ${names.length} protected cards?`}
      onClose={closeDialogAndRefocus}
    >
      <p className="modal-body">
        Nothing is destroyed: what is deployed stays, as an orphan. Undo and Restore bring a card back as it is now.
      </p>
      <div className="modal-foot">
        <button type="button" className="button" onClick={closeDialogAndRefocus}>
          Keep it
        </button>
        <button
          type="button"
          className="button primary danger"
          onClick={() => {
            closeDialogAndRefocus()
            remove()
          }}
        >
          Remove
        </button>
      </div>
    </Modal>
  )
}

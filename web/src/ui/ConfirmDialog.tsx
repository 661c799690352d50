import { Modal } from "./Modal"

type Props = {
  action: string
  subject: string
  keep?: string
  onConfirm: () => void
  onClose: () => void
  children: string
}

/** Asks before something that Undo does not cover. */
export function ConfirmDialog({ action, subject, keep = "Keep it", onConfirm, onClose, children }: Props) {
  function confirm() {
    onClose()
    onConfirm()
  }
  return (
    <Modal title={`${action} ${subject}?`} onClose={onClose}>
      <p className="modal-body">{children} This cannot be undone.</p>
      <div className="modal-foot">
        <button type="button" className="button" onClick={onClose}>
          {keep}
        </button>
        <button type="button" className="button primary danger" onClick={confirm}>
          {action}
        </button>
      </div>
    </Modal>
  )
}

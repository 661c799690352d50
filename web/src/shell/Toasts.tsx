import { X } from "lucide-react"
import { dismiss, offerUndo, useToastStore } from "../store/toasts"
import { IconButton } from "../ui/IconButton"

export function Toasts() {
  const { messages, undoable } = useToastStore()
  return (
    <div className="toasts">
      {undoable && (
        <div className="toast toast-plain floating" role="status">
          <span>{undoable.message}</span>
          <button type="button" className="button" onClick={undoable.undo}>
            Undo
          </button>
          <IconButton icon={X} label="Dismiss" onClick={() => offerUndo(undefined)} />
        </div>
      )}
      {messages.map((message) => (
        <div key={message} className="toast floating" role="alert">
          <span>{message}</span>
          <IconButton icon={X} label="Dismiss" onClick={() => dismiss(message)} />
        </div>
      ))}
    </div>
  )
}

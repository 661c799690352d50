import * as Dialog from "@radix-ui/react-dialog"
import { X } from "lucide-react"
import type { ReactNode } from "react"
import { IconButton } from "./IconButton"

type Props = {
  title: string
  look?: "narrow" | "wide" | "palette"
  /** A stray click beside it does not close it. */
  insistent?: boolean
  onClose: () => void
  children: ReactNode
}

export function Modal({ title, look = "narrow", insistent, onClose, children }: Props) {
  return (
    <Dialog.Root open onOpenChange={onClose}>
      <Dialog.Portal>
        <Dialog.Overlay className="backdrop" />
        {/* `nokey` keeps Delete from reaching the cards behind. */}
        <Dialog.Content
          className="modal nokey"
          data-look={look}
          aria-describedby={undefined}
          onInteractOutside={(event) => insistent && event.preventDefault()}
        >
          <Dialog.Title className={look === "palette" ? "unseen" : "modal-title"}>{title}</Dialog.Title>
          {children}
          {look !== "palette" && <IconButton icon={X} label="Close" onClick={onClose} />}
        </Dialog.Content>
      </Dialog.Portal>
    </Dialog.Root>
  )
}

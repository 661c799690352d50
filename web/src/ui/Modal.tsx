import * as Dialog from "@radix-ui/react-dialog"
import { X } from "lucide-react"
import type { ReactNode } from "react"
import { IconButton } from "./IconButton"

type Props = {
  title: string
  variant?: "narrow" | "wide" | "palette"
  ignoreOutsideClick?: boolean
  onClose: () => void
  children: ReactNode
}

export function Modal({ title, variant = "narrow", ignoreOutsideClick, onClose, children }: Props) {
  return (
    <Dialog.Root open onOpenChange={onClose}>
      <Dialog.Portal>
        <Dialog.Overlay className="backdrop" />
        {/* `nokey` keeps Delete from reaching the cards behind. */}
        <Dialog.Content
          className="modal nokey"
          data-variant={variant}
          aria-describedby={undefined}
          onInteractOutside={(event) => ignoreOutsideClick && event.preventDefault()}
        >
          <Dialog.Title className={variant === "palette" ? "sr-only" : "modal-title"}>{title}</Dialog.Title>
          {children}
          {variant !== "palette" && <IconButton icon={X} label="Close" onClick={onClose} />}
        </Dialog.Content>
      </Dialog.Portal>
    </Dialog.Root>
  )
}

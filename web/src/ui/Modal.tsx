import * as Dialog from "@radix-ui/react-dialog"
import { X } from "lucide-react"
import { type ReactNode, useRef, useState } from "react"
import { IconButton } from "./IconButton"

type Props = {
  title: string
  look?: "narrow" | "wide" | "palette"
  /** A stray click beside it does not close it. */
  insistent?: boolean
  /** It opens by itself, so keys that were meant for a field elsewhere must not answer or close it. */
  uninvited?: boolean
  onClose: () => void
  children: ReactNode
}

const STRAY_KEYS_MS = 1500

const typingElsewhere = () => document.activeElement?.matches(":is(input, textarea, select):not([data-uninvited] *)")

export function Modal({ title, look = "narrow", insistent, uninvited, onClose, children }: Props) {
  const content = useRef<HTMLDivElement>(null)
  const [interruptedAt] = useState(() => (uninvited && typingElsewhere() ? performance.now() : undefined))
  return (
    <Dialog.Root open onOpenChange={onClose}>
      <Dialog.Portal>
        <Dialog.Overlay className="backdrop" />
        {/* `nokey` keeps Delete from reaching the cards behind. */}
        <Dialog.Content
          className="modal nokey"
          ref={content}
          data-look={look}
          data-uninvited={uninvited}
          onOpenAutoFocus={(event) => {
            if (interruptedAt === undefined) return
            event.preventDefault()
            content.current?.focus()
          }}
          onEscapeKeyDown={(event) => {
            if (interruptedAt !== undefined && performance.now() - interruptedAt < STRAY_KEYS_MS) event.preventDefault()
          }}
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

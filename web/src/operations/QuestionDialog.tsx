import * as Dialog from "@radix-ui/react-dialog"
import { useRef, useState } from "react"
import { api } from "../api/client"
import type { Operation, Question } from "../api/types"
import { InBlueprintContext } from "../form/contexts"
import { useHasRole } from "../store/permissions"
import { useOpenProject, useProject } from "../store/project"
import { notifyError } from "../store/toasts"
import { ConfirmDialog } from "../ui/ConfirmDialog"
import { PromptForm } from "../ui/PromptForm"
import { useArmedAfterChange } from "../ui/useArmedAfterChange"
import { AnswerForm } from "./AnswerForm"
import { useCancel } from "./useCancel"

/** Tab stays within a dialog, so the bar's Cancel is offered here too. */
function CancelOperation({ operation: { id, type, cancelling }, armed }: { operation: Operation; armed: boolean }) {
  const { sent, cancel } = useCancel(id)
  const live = useProject(({ connection }) => connection === "live")
  const ready = armed && live && !sent && !cancelling
  return (
    <button type="button" className="button quiet" aria-disabled={!ready} onClick={() => ready && cancel()}>
      Cancel the {type}
    </button>
  )
}

/** The ways to leave a question unanswered. */
function Footer({ question: { id, key, operationId }, armed }: { question: Question; armed: boolean }) {
  const { name: project } = useOpenProject()
  const operation = useProject(({ operations }) => operations.find((it) => it.id === operationId))
  const others = useProject(({ questions }) => questions.length - 1)
  const [dismissing, setDismissing] = useState(false)
  return (
    <div className="modal-foot">
      {others > 0 && <span className="muted">{others} more after this</span>}
      <button type="button" className="button quiet" onClick={() => setDismissing(true)}>
        Dismiss…
      </button>
      {operation && <CancelOperation {...{ operation, armed }} />}
      {dismissing && (
        <ConfirmDialog
          action="Dismiss"
          subject="the question"
          onConfirm={() => api.dismiss(project, id).catch(notifyError)}
          onClose={() => setDismissing(false)}
        >
          {`With no answer, ${key} fails, and what needs it does not run.`}
        </ConfirmDialog>
      )}
    </div>
  )
}

/**
 * The dialog is not modal, so that the canvas, the logs and Cancel stay usable. Escape and outside clicks do not close
 * it.
 */
function OpenQuestion({ question, armed }: { question: Question; armed: boolean }) {
  const { name: project } = useOpenProject()
  const { id, key, kind, message, description } = question
  const content = useRef<HTMLDivElement>(null)
  const answer = (value: unknown) => api.answer(project, id, value)

  /** The dialog opens unprompted, so keys that were meant for something else must not answer it. */
  function placeFocus(event: Event) {
    const typingElsewhere = document.activeElement?.matches("input, textarea, select")
    if (typingElsewhere || kind === "confirm") event.preventDefault()
    if (!typingElsewhere && kind === "confirm") content.current?.focus()
  }

  return (
    <Dialog.Root open modal={false}>
      <Dialog.Portal>
        <Dialog.Content
          ref={content}
          className="modal question nokey"
          onOpenAutoFocus={placeFocus}
          onKeyDownCapture={(event) => {
            const held = event.repeat && event.key === "Enter" && !(event.target instanceof HTMLTextAreaElement)
            if (held) event.preventDefault()
          }}
        >
          <Dialog.Title className="modal-title">{key} has a question</Dialog.Title>
          <div className="modal-body">
            <Dialog.Description>{message}</Dialog.Description>
            {description && <p className="muted">{description}</p>}
            {kind === "secret" ? (
              <PromptForm label="Secret" action="Continue" type="password" onSubmit={answer} />
            ) : (
              <InBlueprintContext value={false}>
                <AnswerForm {...{ question, armed, answer }} />
              </InBlueprintContext>
            )}
          </div>
          <Footer {...{ question, armed }} />
        </Dialog.Content>
      </Dialog.Portal>
    </Dialog.Root>
  )
}

/** The first question that an operation waits on. */
export function QuestionDialog() {
  const question = useProject(({ questions }) => questions[0])
  const armed = useArmedAfterChange(question?.id)
  const mayAnswer = useHasRole("operator")
  return question && mayAnswer && <OpenQuestion key={question.id} {...{ question, armed }} />
}

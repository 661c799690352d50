import * as Dialog from "@radix-ui/react-dialog"
import { useRef, useState } from "react"
import { api } from "../api/client"
import type { Operation, Question } from "../api/types"
import { InBlueprint } from "../form/Clash"
import { Confirm } from "../inspector/Confirm"
import { useMay } from "../store/access"
import { report } from "../store/notices"
import { useOpenProject, useProject } from "../store/project"
import { AskForm } from "../ui/AskForm"
import { AnswerForm } from "./AnswerForm"
import { useCancel } from "./useCancel"
import { useSteady } from "./useSteady"

/** Tab stays within a dialog, so the bar's Cancel is offered here too. */
function CancelOperation({ operation: { id, type, cancelling }, seen }: { operation: Operation; seen: boolean }) {
  const { sent, cancel } = useCancel(id)
  const live = useProject(({ connection }) => connection === "live")
  const ready = seen && live && !sent && !cancelling
  return (
    <button type="button" className="button quiet" aria-disabled={!ready} onClick={() => ready && cancel()}>
      Cancel the {type}
    </button>
  )
}

/** The ways to leave a question unanswered. */
function Foot({ question: { id, key }, seen }: { question: Question; seen: boolean }) {
  const { name: project } = useOpenProject()
  const operation = useProject((live) => live.operation)
  const others = useProject(({ questions }) => questions.length - 1)
  const [dismissing, setDismissing] = useState(false)
  return (
    <div className="modal-foot">
      {others > 0 && <span className="muted">{others} more after this</span>}
      <button type="button" className="button quiet" onClick={() => setDismissing(true)}>
        Dismiss…
      </button>
      {operation && <CancelOperation {...{ operation, seen }} />}
      {dismissing && (
        <Confirm
          action="Dismiss"
          subject="the question"
          onConfirm={() => api.dismiss(project, id).catch(report)}
          onClose={() => setDismissing(false)}
        >
          {`With no answer, ${key} fails, and what needs it does not run.`}
        </Confirm>
      )}
    </div>
  )
}

/** It is not modal, so the canvas, the logs and Cancel stay in reach. No key and no click beside it closes it. */
function Asking({ question, seen }: { question: Question; seen: boolean }) {
  const { name: project } = useOpenProject()
  const { id, key, kind, message, description } = question
  const content = useRef<HTMLDivElement>(null)
  const answer = (value: unknown) => api.answer(project, id, value)

  /** It opens by itself, so keys that were meant for something else must not answer it. */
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
              <AskForm label="Secret" action="Continue" type="password" onSubmit={answer} />
            ) : (
              <InBlueprint value={false}>
                <AnswerForm {...{ question, seen, answer }} />
              </InBlueprint>
            )}
          </div>
          <Foot {...{ question, seen }} />
        </Dialog.Content>
      </Dialog.Portal>
    </Dialog.Root>
  )
}

/** The first question that the running operation waits on. */
export function QuestionDialog() {
  const question = useProject(({ questions }) => questions[0])
  const seen = useSteady(question?.id)
  const mayAnswer = useMay("operator")
  return question && mayAnswer && <Asking key={question.id} {...{ question, seen }} />
}

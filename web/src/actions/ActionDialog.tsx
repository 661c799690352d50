import { useEffect, useEffectEvent, useRef, useState } from "react"
import { api } from "../api/client"
import type { ActionDef, Operation } from "../api/types"
import { getOwn, type JsonObject } from "../model/json"
import { type ChosenAction, chooseAction, useActionStore } from "../store/actions"
import { useComponent } from "../store/library"
import { useInstanceState, useOpenProject } from "../store/project"
import { openTerminal } from "../store/terminals"
import { Modal } from "../ui/Modal"
import { ActionForm } from "./ActionForm"
import { ActionOutput } from "./ActionOutput"
import "./actions.css"

const close = () => chooseAction(undefined)

type Props = { chosen: ChosenAction; action: ActionDef; subject: string }

function Run({ chosen: { key, name, args: earlier = {} }, action, subject }: Props) {
  const { name: project } = useOpenProject()
  const [attempt, setAttempt] = useState<{ launched?: Operation; error?: unknown }>()
  const asks = action.confirm || Object.keys(action.args).length > 0
  function run(args: JsonObject) {
    if (action.terminal) {
      openTerminal({ key, title: `${action.title}: ${subject}`, action: name, args })
      return close()
    }
    setAttempt({})
    api.launch(project, { type: "action", instanceIds: [key], action: { name, args }, options: { queue: true } }).then(
      (launched) => setAttempt({ launched }),
      (error: unknown) => setAttempt({ error }),
    )
  }
  // An effect may run twice, and the action must not.
  const hasOpened = useRef(false)
  const onOpen = useEffectEvent(() => {
    if (!asks && !hasOpened.current) run({})
    hasOpened.current = true
  })
  useEffect(() => onOpen(), [])

  const { launched, error } = attempt ?? {}
  if (!asks && !launched && error === undefined) return null
  // History has only the masks of secrets.
  const isKept = (arg: string) => getOwn(action.args, arg) && !action.secretArgs?.includes(arg)
  const initial = Object.fromEntries(Object.entries(earlier).filter(([arg]) => isKept(arg)))
  return (
    <Modal title={`${action.title}: ${subject}`} variant={launched ? "wide" : "narrow"} onClose={close}>
      {launched ? (
        <ActionOutput launched={launched} onClose={close} />
      ) : (
        <ActionForm
          {...{ action, subject, initial, error }}
          isSending={attempt !== undefined && error === undefined}
          onRun={run}
          onClose={close}
        />
      )}
    </Modal>
  )
}

function Chosen({ chosen }: { chosen: ChosenAction }) {
  const state = useInstanceState(chosen.key)
  const action = getOwn(useComponent(state?.type ?? "")?.actions, chosen.name)
  return state && action && <Run chosen={chosen} action={action} subject={state.name} />
}

/** The action that has been chosen from a menu: its form if it has args or `confirm`, and then its output. */
export function ActionDialog() {
  const chosen = useActionStore((store) => store.chosen)
  useEffect(() => close, [])
  return chosen && <Chosen key={`${chosen.key} ${chosen.name}`} chosen={chosen} />
}

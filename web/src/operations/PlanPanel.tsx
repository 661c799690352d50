import { X } from "lucide-react"
import { useEffect, useEffectEvent, useRef, useState } from "react"
import { ApiError, api } from "../api/client"
import { useFitCards } from "../canvas/useFitCards"
import { groupBy } from "../model/groupBy"
import { cardIdOf } from "../model/paths"
import { isDestructive } from "../model/plan"
import { pluralize } from "../model/text"
import { type PlanRequest, usePanelStore } from "../store/panels"
import { useOpenProject } from "../store/project"
import { Callout, ErrorCallout } from "../ui/Callout"
import { IconButton } from "../ui/IconButton"
import { Status } from "../ui/Status"
import { useArmedAfterChange } from "../ui/useArmedAfterChange"
import { OPERATIONS } from "./labels"
import { MarkdownButton } from "./MarkdownButton"
import { PlanOptions } from "./PlanOptions"
import { PlanSteps, PlanSummary } from "./PlanSteps"
import { RollbackEdits } from "./RollbackEdits"
import { usePlan } from "./usePlan"
import "./plan.css"

const close = () => usePanelStore.setState({ request: undefined })

/** Takes the focus, and hands it back when the panel closes. */
function useRestoredFocus() {
  const panel = useRef<HTMLDialogElement>(null)
  useEffect(() => {
    const opener = document.activeElement
    // A menu that has just closed gives the focus to its button first.
    const timer = setTimeout(() => panel.current?.focus(), 20)
    return () => {
      clearTimeout(timer)
      if (opener instanceof HTMLElement && document.activeElement === document.body) opener.focus()
    }
  }, [])
  return panel
}

export function PlanPanel({ request }: { request: PlanRequest }) {
  const { name: project } = useOpenProject()
  const { plan, error, replaced, planning, planAgain } = usePlan(request)
  const [launch, setLaunch] = useState<"waiting" | { request: PlanRequest; error: unknown }>()
  const panel = useRestoredFocus()
  const fitCards = useFitCards()
  const fittedFor = useRef<PlanRequest>(undefined)
  const steps = plan?.steps ?? []
  const armed = useArmedAfterChange(replaced ? plan?.id : undefined)
  const editsBlueprint = Object.keys(plan?.rollback?.edits ?? {}).length > 0
  const isOlder = plan?.olderCommit ?? false
  const mayRun = (steps.length > 0 || editsBlueprint) && (!isOlder || request.options.allowOlder)
  const ready = mayRun && armed && !planning && launch !== "waiting"

  const fitOnce = useEffectEvent((ids: string[]) => {
    if (fittedFor.current !== request) fitCards(ids)
    fittedFor.current = request
  })
  useEffect(() => {
    if (!plan?.steps.length) return
    const stepsByCard = groupBy(plan.steps, (step) => cardIdOf(step.key))
    usePanelStore.setState({ stepsByCard })
    fitOnce([...stepsByCard.keys()])
    return () => usePanelStore.setState({ stepsByCard: undefined })
  }, [plan])

  function apply() {
    if (!plan || !ready) return
    setLaunch("waiting")
    api
      .launch(project, { ...request, options: { ...request.options, queue: true }, planId: plan.id })
      .then(close, (error: unknown) => {
        const stale = error instanceof ApiError && error.code === "stale_plan"
        if (stale) planAgain()
        setLaunch(stale ? undefined : { request, error })
      })
  }

  const onKey = useEffectEvent((event: KeyboardEvent) => {
    // A dialog, a menu or a note that is being written has the keys to itself.
    if (document.querySelector(".modal, .menu, .annotation-editor:focus-within")) return
    if (event.key === "Escape") close()
    else if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      // The keys that opened the panel may still be held.
      if (!event.repeat) apply()
    } else return
    event.preventDefault()
    event.stopPropagation()
  })
  useEffect(() => {
    const listener = (event: KeyboardEvent) => onKey(event)
    addEventListener("keydown", listener, true)
    return () => removeEventListener("keydown", listener, true)
  }, [])

  const { type, instanceIds: keys } = request
  const subject = keys.length > 3 ? pluralize(keys.length, "instance") : keys.join(", ") || project
  const title = request.rollback ? "Roll back" : request.options.renew ? "Renew" : OPERATIONS[type].title
  const upToDate = editsBlueprint ? "No unit has to run" : "Everything is up to date"
  const nothing = type === "update" ? upToDate : "Nothing here is deployed"
  return (
    <dialog open ref={panel} tabIndex={-1} className="inspector plan floating nokey" aria-labelledby="plan-title">
      <header>
        <div className="titles">
          <h2 id="plan-title" className="truncate">{`${title} ${subject}`}</h2>
          <span>Nothing changes until you apply this plan.</span>
        </div>
        <MarkdownButton plans={plan && !planning ? { projects: { [project]: plan } } : undefined} />
        <IconButton icon={X} label="Close" onClick={close} />
      </header>
      <PlanOptions notes={plan?.notes} request={request} isOlder={isOlder} />
      <div className="plan-body" aria-busy={planning}>
        <div role="status">
          {planning ? <Status tone="busy" label="Planning…" /> : plan && <PlanSummary steps={steps} />}
          {!planning && plan?.steps.length === 0 && <Status tone="good" label={nothing} />}
          {replaced && <Callout tone="warn">The project changed while you were reading. This is the new plan.</Callout>}
        </div>
        {error !== undefined && <ErrorCallout error={error} />}
        {typeof launch === "object" && launch.request === request && <ErrorCallout error={launch.error} />}
        {plan?.rollback && <RollbackEdits {...plan.rollback} />}
        {plan?.notes?.map((note) => (
          <Callout key={note} tone="idle">
            {note}
          </Callout>
        ))}
        {plan && <PlanSteps steps={plan.steps} />}
      </div>
      <div className="modal-foot">
        <kbd>Ctrl Enter</kbd>
        <button type="button" className="button" onClick={close}>
          Back
        </button>
        <button
          type="button"
          className={steps.some(isDestructive) ? "button primary danger" : "button primary"}
          aria-keyshortcuts="Control+Enter"
          disabled={!ready}
          onClick={apply}
        >
          Apply
        </button>
      </div>
    </dialog>
  )
}

import { X } from "lucide-react"
import { useState } from "react"
import type { Operation } from "../api/types"
import { groupBy } from "../model/groupBy"
import { rollbackStatus, unitOutcome } from "../model/status"
import { isActive } from "../model/watchedState"
import { chooseAction } from "../store/actions"
import { openPlan, showHistory, usePanelStore } from "../store/panels"
import { useHasRole } from "../store/permissions"
import { useProject } from "../store/project"
import { IconButton } from "../ui/IconButton"
import { Status } from "../ui/Status"
import { useArmedAfterChange } from "../ui/useArmedAfterChange"
import { operationStatus } from "./labels"
import { useCancel } from "./useCancel"

const RETRY_OPTIONS = [
  ["adopt", "Adopt…", "Plans again, taking over the objects that are already there"],
  ["recover", "Recover…", "Plans again, taking back the objects that bear this workspace's mark"],
] as const

/** Plans the same operation again: as it was, or with the option that a unit's error names. */
function Retry({ operation: { type, instanceIds, options, units, rollback, action } }: { operation: Operation }) {
  const retry = () =>
    action && instanceIds[0]
      ? chooseAction({ key: instanceIds[0], name: action.name, args: action.args })
      : openPlan(type, instanceIds, options, rollback)
  const errors = Object.values(units).map((unit) => unit.error ?? "")
  return (
    <>
      {RETRY_OPTIONS.filter(([option]) => errors.some((error) => error.includes(`\`--${option}\``))).map(
        ([option, label, about]) => (
          <button
            key={option}
            type="button"
            className="button"
            title={about}
            onClick={() => openPlan(type, instanceIds, { ...options, [option]: true }, rollback)}
          >
            {label}
          </button>
        ),
      )}
      <button type="button" className="button primary" onClick={retry}>
        Retry
      </button>
    </>
  )
}

export function Cancel({ operation: { id, cancelling = false } }: { operation: Operation }) {
  const { sent, cancel } = useCancel(id)
  const live = useProject(({ connection }) => connection === "live")
  const ready = useArmedAfterChange(cancelling) && (cancelling || (live && !sent))
  return (
    <button
      type="button"
      className={cancelling ? "button danger" : "button"}
      title={cancelling ? "Kills what still runs, and leaves it in doubt" : "Lets what has started finish"}
      aria-disabled={!ready}
      onKeyDown={(event) => event.repeat && event.key === "Enter" && event.preventDefault()}
      onClick={(event) => ready && event.detail < 2 && cancel()}
    >
      {cancelling ? "Stop now" : "Cancel"}
    </button>
  )
}

/** `isNamed` tells it from other bars by its instances. */
function ProgressBar({ operation, isNamed }: { operation: Operation; isNamed: boolean }) {
  const [dismissed, setDismissed] = useState(false)
  const { status } = operation
  const units = Object.values(operation.units)
  const outcomes = units.flatMap((run) => unitOutcome(run)?.label.toLowerCase() ?? [])
  const waysBack = units.flatMap(({ rollback }) => (rollback ? rollbackStatus(rollback).label.toLowerCase() : []))
  const tally = [...groupBy([...outcomes, ...waysBack], String)].map(([outcome, { length }]) => `${length} ${outcome}`)
  const [running, active] = [status === "running", isActive(operation)]
  const reviewing = usePanelStore(({ request }) => request !== undefined)
  const mayOperate = useHasRole("operator")
  const asks = useProject(({ questions }) => questions.some(({ operationId }) => operationId === operation.id))
  if (dismissed || (reviewing && !active)) return null
  return (
    <section className="progress floating" aria-label="Operation">
      <div className="progress-state">
        <span role="status">
          <Status {...operationStatus(operation)} />
        </span>
        {isNamed && <strong className="truncate">{operation.instanceIds.join(", ") || "all"}</strong>}
        {running && !asks && <progress aria-label="Units done" value={outcomes.length} max={units.length || 1} />}
        <span className="muted">
          {running ? `${outcomes.length} of ${units.length}` : (operation.error ?? tally.join(" · "))}
        </span>
        {running && asks && <Status tone="warn" label={`Waits for ${mayOperate ? "an" : "an operator's"} answer`} />}
      </div>
      <div className="progress-actions">
        <button type="button" className="button quiet" onClick={() => showHistory("Log", operation.id)}>
          Show logs
        </button>
        {mayOperate && !active && status !== "succeeded" && <Retry operation={operation} />}
        {active ? (
          mayOperate && <Cancel operation={operation} />
        ) : (
          <IconButton icon={X} label="Dismiss" onClick={() => setDismissed(true)} />
        )}
      </div>
    </section>
  )
}

export function OperationProgress() {
  const operations = useProject((project) => project.operations)
  return (
    <div className="operation-bars">
      {operations.map((operation) => (
        <ProgressBar key={operation.id} operation={operation} isNamed={operations.length > 1} />
      ))}
    </div>
  )
}

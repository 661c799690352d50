import { X } from "lucide-react"
import { useState } from "react"
import { api } from "../api/client"
import type { Operation } from "../api/types"
import { groupBy } from "../model/group"
import { report } from "../store/notices"
import { useOpenProject, useProject } from "../store/project"
import { IconButton } from "../ui/IconButton"
import { Status } from "../ui/Status"
import { headline, review, STATUS_TONES, showHistory, useOperating } from "./operations"

const REMEDIES = [
  ["adopt", "Adopt…", "Plans again, taking over the objects that are already there"],
  ["recover", "Recover…", "Plans again, taking back the objects that bear this workspace's mark"],
] as const

/** Plans the same operation again: as it was, or with the option that a unit's error names. */
function Retry({ operation: { type, instanceIds, options, units } }: { operation: Operation }) {
  const errors = Object.values(units).map((unit) => unit.error ?? "")
  return (
    <>
      {REMEDIES.filter(([option]) => errors.some((error) => error.includes(`\`--${option}\``))).map(
        ([option, label, about]) => (
          <button
            key={option}
            type="button"
            className="button"
            title={about}
            onClick={() => review(type, instanceIds, { ...options, [option]: true })}
          >
            {label}
          </button>
        ),
      )}
      <button type="button" className="button primary" onClick={() => review(type, instanceIds, options)}>
        Retry
      </button>
    </>
  )
}

function Bar({ operation }: { operation: Operation }) {
  const { name: project } = useOpenProject()
  const [asked, setAsked] = useState<"cancel" | "dismiss">()
  const { id, type, status } = operation
  const units = Object.entries(operation.units)
  const states = useProject((project) => (type === "refresh" ? project.states : undefined))
  const drifted = (key: string) => states?.get(key)?.outdated.some((reason) => reason.kind === "drifted")
  const outcomes = units.flatMap(([key, { outcome }]) =>
    (outcome === "changed" || outcome === "unchanged") && drifted(key) ? "drifted" : (outcome ?? []),
  )
  const tally = [...groupBy(outcomes, String)].map(([outcome, { length }]) => `${length} ${outcome}`)
  const running = status === "running"
  const reviewing = useOperating(({ request }) => request !== undefined)
  if (asked === "dismiss" || (reviewing && !running)) return null
  return (
    <section className="progress floating" aria-label="Operation">
      <span role="status">
        {status === "succeeded" && outcomes.includes("drifted") ? (
          <Status tone="warn" label="Refresh found drift" />
        ) : (
          <Status tone={STATUS_TONES[status]} label={headline(operation)} />
        )}
      </span>
      {running && <progress aria-label="Units done" value={outcomes.length} max={units.length || 1} />}
      <span className="muted">
        {running ? `${outcomes.length} of ${units.length}` : (operation.error ?? tally.join(" · "))}
      </span>
      <button type="button" className="button quiet" onClick={() => showHistory("Log")}>
        Show logs
      </button>
      {!running && status !== "succeeded" && <Retry operation={operation} />}
      {running ? (
        <button
          type="button"
          className={asked ? "button danger" : "button"}
          title={asked ? "Kills what still runs, and leaves it in doubt" : "Lets what has started finish"}
          onClick={() => api.cancel(project, id).then(() => setAsked("cancel"), report)}
        >
          {asked ? "Stop now" : "Cancel"}
        </button>
      ) : (
        <IconButton icon={X} label="Dismiss" onClick={() => setAsked("dismiss")} />
      )}
    </section>
  )
}

export function Progress() {
  const operation = useProject((project) => project.operation)
  return operation && <Bar key={operation.id} operation={operation} />
}

import { X } from "lucide-react"
import { useState } from "react"
import { api } from "../api/client"
import type { Operation } from "../api/types"
import { groupBy } from "../model/group"
import { showDialog } from "../store/board"
import { report } from "../store/notices"
import { useOpenProject, useProject } from "../store/project"
import { IconButton } from "../ui/IconButton"
import { Status } from "../ui/Status"
import { OPERATIONS } from "./operations"

const TONES = { running: "busy", succeeded: "good", failed: "bad", cancelled: "warn", interrupted: "warn" } as const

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
  if (asked === "dismiss") return null
  return (
    <section className="progress floating" aria-label="Operation">
      <span role="status">
        {status === "succeeded" && outcomes.includes("drifted") ? (
          <Status tone="warn" label="Refresh found drift" />
        ) : (
          <Status
            tone={TONES[status]}
            label={running ? OPERATIONS[type].doing : `${OPERATIONS[type].title} ${status}`}
          />
        )}
      </span>
      {running && <progress aria-label="Units done" value={outcomes.length} max={units.length || 1} />}
      <span className="muted">
        {running ? `${outcomes.length} of ${units.length}` : (operation.error ?? tally.join(" · "))}
      </span>
      <button type="button" className="button quiet" onClick={() => showDialog({ kind: "logs" })}>
        Show logs
      </button>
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

import { HeartPulse } from "lucide-react"
import { useCallback, useState } from "react"
import { api } from "../api/client"
import type { InstanceHealth } from "../api/types"
import { healthStatus } from "../model/health"
import { usePermissionDenial } from "../store/permissions"
import { useInstanceState, useOpenProject, useProject } from "../store/project"
import { selectInstance } from "../store/selection"
import { notifyError } from "../store/toasts"
import { ErrorCallout } from "../ui/Callout"
import { InlineCodeText } from "../ui/InlineCodeText"
import { Status } from "../ui/Status"
import { useFetched } from "../ui/useFetched"
import "./health.css"

function HealthEntry({ health }: { health: InstanceHealth }) {
  const since = new Date(health.since).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" })
  return (
    <>
      <Status {...healthStatus(health)} />
      <time className="muted" dateTime={health.since}>
        {since}
      </time>
      {health.message && (
        <p>
          <InlineCodeText text={health.message} />
        </p>
      )}
    </>
  )
}

function CheckButton({ id }: { id: string }) {
  const { name: project } = useOpenProject()
  const denial = usePermissionDenial("operator")
  const [stage, setStage] = useState<"checking" | Date>()
  async function check() {
    setStage("checking")
    try {
      const { locked } = await api.checkHealth(project, [id])
      setStage(locked ? undefined : new Date())
    } catch (error) {
      notifyError(error)
      setStage(undefined)
    }
  }
  const disabled = stage === "checking" || denial !== undefined
  return (
    <div className="row">
      <button type="button" className="button" disabled={disabled} title={denial} onClick={check}>
        <HeartPulse /> Check now
      </button>
      <span className="muted" role="status">
        {stage === "checking" ? "Checking…" : stage && `Checked at ${stage.toLocaleTimeString()}`}
      </span>
    </div>
  )
}

/** A key to refetch by: it changes with the health of the instance, and of any unit below it. */
const useHealthVersion = (id: string) =>
  useProject(({ states, children }) => {
    const of = (key: string): string => JSON.stringify(states.get(key)?.health) + (children.get(key) ?? []).map(of)
    return of(id)
  })

/** A unit's health with its earlier changes, or that of each unit in a composite. */
export function HealthTab({ id }: { id: string }) {
  const { name: project } = useOpenProject()
  const health = useInstanceState(id)?.health
  const fetch = useCallback(() => api.health(project, id), [project, id])
  const { data, error } = useFetched(fetch, useHealthVersion(id))
  const units = Object.entries(data?.units ?? {})
  const earlier = units.flatMap(([key, unit]) =>
    key === id ? unit.history.filter((change) => change.since !== health?.since) : [],
  )
  const below = units.filter(([key]) => key !== id)
  return (
    <>
      {health && (
        <section className="health-entry" aria-label="Current health">
          <HealthEntry health={health} />
        </section>
      )}
      <CheckButton id={id} />
      {error !== undefined && <ErrorCallout error={error} />}
      {earlier.length > 0 && (
        <section>
          <h3>Earlier</h3>
          <ol className="health-list" aria-label="Earlier health">
            {earlier.map((change) => (
              <li key={change.since} className="health-entry">
                <HealthEntry health={change} />
              </li>
            ))}
          </ol>
        </section>
      )}
      {below.length > 0 && (
        <section>
          <h3>Units</h3>
          <ul className="health-list" aria-label="Health of its units">
            {below.map(([key, unit]) => (
              <li key={key} className="health-entry">
                <button type="button" className="button quiet" onClick={() => selectInstance(key)}>
                  <span className="truncate">{key}</span>
                </button>
                <HealthEntry health={unit} />
              </li>
            ))}
          </ul>
        </section>
      )}
    </>
  )
}

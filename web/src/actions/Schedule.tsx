import { useCallback } from "react"
import { api } from "../api/client"
import { DraftInput } from "../form/DraftInput"
import { FieldProblems, problemsAt } from "../form/FieldProblems"
import type { ComponentFormProps } from "../inspector/Args"
import { getOwn } from "../model/json"
import { fieldPath } from "../model/paths"
import { useOpenProject, useProject } from "../store/project"
import { useFetched } from "../ui/useFetched"
import "./actions.css"

/** The actions that can run with nobody there, and any other that has a line, so that it can be removed. */
function scheduledNames({ instance, component }: Omit<ComponentFormProps, "problems">) {
  const unattended = Object.entries(component.actions ?? {}).filter(
    ([, { terminal, args }]) => !terminal && Object.values(args).every(({ required }) => !required),
  )
  return [...new Set([...unattended.map(([name]) => name), ...Object.keys(instance.schedule ?? {})])]
}

export const schedulePaths = (form: Omit<ComponentFormProps, "problems">) =>
  scheduledNames(form).map((name) => fieldPath("schedule", name))

function Lines({ instance, component, problems }: ComponentFormProps) {
  const { edit, name: project } = useOpenProject()
  const { id, schedule = {} } = instance
  // The server sends the project's problems anew with each change to its blueprint.
  const [saved, changes] = [useProject((it) => it.problems), useProject((it) => it.operationChanges)]
  // biome-ignore lint/correctness/useExhaustiveDependencies: `saved` is there only to ask again
  const fetch = useCallback(() => api.actions(project, id), [project, id, saved])
  const listed = useFetched(fetch, `${changes} ${JSON.stringify(schedule)}`).data
  function set(name: string, line: string) {
    const isLast = line === "" && Object.keys(schedule).every((other) => other === name)
    edit({ [id]: { schedule: isLast ? null : { [name]: line || null } } })
  }
  return scheduledNames({ instance, component }).map((name) => {
    const line = getOwn(schedule, name)
    const nextRun = listed?.find((action) => action.name === name && action.schedule === line)?.nextRun
    const own = problemsAt(problems, fieldPath("schedule", name))
    return (
      <div key={name} className="field">
        <div className="field-head">
          <label htmlFor={`schedule-${name}`}>{getOwn(component.actions, name)?.title ?? name}</label>
        </div>
        <DraftInput
          id={`schedule-${name}`}
          value={line ?? ""}
          placeholder="Not scheduled"
          aria-invalid={own.length > 0}
          onCommit={(text) => set(name, text.trim())}
        />
        <div className="field-notes">
          <FieldProblems problems={own} />
          {nextRun && <p>Next on {new Date(nextRun).toLocaleString()}</p>}
        </div>
      </div>
    )
  })
}

/** The cron lines on which the server runs an instance's actions. */
export function Schedule(form: ComponentFormProps) {
  if (scheduledNames(form).length === 0) return null
  return (
    <section className="schedule">
      <h3>Schedule</h3>
      <Lines {...form} />
      <p className="field-notes">
        Cron lines in the server's time zone: <code>0 3 * * *</code> is every day at 3:00.
      </p>
    </section>
  )
}

import { useMemo, useState } from "react"
import { api } from "../api/client"
import { BaseMenu } from "../environments/EnvironmentMenu"
import { instanceStatus, type Tone } from "../model/status"
import { pluralize } from "../model/text"
import { useIsAbstract } from "../store/inheritance"
import { useLibrary } from "../store/library"
import { useHasRole } from "../store/permissions"
import { type ProjectData, useProject } from "../store/project"
import { selectInstance } from "../store/selection"
import { ProblemText, problemKey } from "../ui/Callout"
import { Menu, MenuItem } from "../ui/Menu"
import { Modal } from "../ui/Modal"
import { PromptForm } from "../ui/PromptForm"
import { Status } from "../ui/Status"

/** Counts the cards by tone and label, as `{"good:Created": 9}`. */
function countByStatus(states: ProjectData["states"]): Record<string, number> {
  const counts: Record<string, number> = {}
  for (const state of states.values()) {
    if (state.parentKey) continue
    const { tone, label } = instanceStatus(state)
    counts[`${tone}:${label}`] = (counts[`${tone}:${label}`] ?? 0) + 1
  }
  return counts
}

const urgency = (entry: string) => ["bad", "warn", "busy", "idle", "good"].findIndex((tone) => entry.startsWith(tone))

function StatusCounts() {
  const states = useProject((project) => project.states)
  return Object.entries(useMemo(() => countByStatus(states), [states]))
    .sort(([a], [b]) => urgency(a) - urgency(b) || a.localeCompare(b))
    .map(([entry, cards]) => {
      const [tone, label] = entry.split(":") as [Tone, string]
      return <Status key={entry} tone={tone} label={`${cards} ${label.toLowerCase()}`} />
    })
}

function Problems() {
  const ofLibrary = useLibrary().problems
  const ofProject = useProject((project) => project.problems)
  const states = useProject((project) => project.states)
  const ofStates = useMemo(() => [...states.values()].flatMap((state) => state.problems), [states])
  const all = [...ofProject, ...ofStates, ...ofLibrary]
  const problems = [...new Map(all.map((problem) => [problemKey(problem), problem]))]
  if (problems.length === 0) return null
  const tone = problems.some(([, problem]) => problem.severity === "error") ? "bad" : "warn"
  const trigger = (
    <button type="button" className="badge" data-tone={tone}>
      {pluralize(problems.length, "problem")}
    </button>
  )
  return (
    <Menu trigger={trigger} align="start">
      {problems.map(([key, problem]) => (
        <MenuItem key={key} onSelect={() => problem.key && selectInstance(problem.key)}>
          <ProblemText problem={problem} />
        </MenuItem>
      ))}
    </Menu>
  )
}

function Unlock() {
  const [asking, setAsking] = useState(false)
  if (!useHasRole("admin*")) {
    return (
      <span className="badge" data-tone="warn" title="An admin of the whole workspace can unlock them.">
        Secrets are locked
      </span>
    )
  }
  return (
    <>
      <button type="button" className="badge" data-tone="warn" onClick={() => setAsking(true)}>
        Secrets are locked
      </button>
      {asking && (
        <Modal title="Unlock secrets" onClose={() => setAsking(false)}>
          <div className="modal-body">
            <PromptForm label="Passphrase" action="Unlock" type="password" onSubmit={api.unlock} />
          </div>
        </Modal>
      )}
    </>
  )
}

/** The project at a glance, for the top bar. What is wrong comes first. */
export function ProjectStatus() {
  const lost = useProject((project) => project.connection === "lost")
  const locked = useProject((project) => project.locked)
  const isAbstract = useIsAbstract()
  return (
    <>
      <span role="status">
        {lost && (
          <span className="badge" data-tone="warn">
            Connection lost. Reconnecting…
          </span>
        )}
      </span>
      {locked && <Unlock />}
      <Problems />
      <BaseMenu />
      {!isAbstract && <StatusCounts />}
    </>
  )
}

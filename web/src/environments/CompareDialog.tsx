import { ArrowRight } from "lucide-react"
import { useCallback, useState } from "react"
import { api } from "../api/client"
import type { Change, InstanceDifference } from "../api/types"
import { formatPlanValue } from "../model/plan"
import { useServerEdit } from "../store/inheritance"
import { usePermissionDenial } from "../store/permissions"
import { useOpenProject, useProject } from "../store/project"
import { useWorkspace } from "../store/workspace"
import { Callout, ErrorCallout } from "../ui/Callout"
import { Modal } from "../ui/Modal"
import { useFetched } from "../ui/useFetched"
import "./environments.css"

const ARGS = "args."

const shown = (value: unknown) => (value === null ? "(unset)" : formatPlanValue(value))

/** `before` is the open project's value, and `after` the other's. */
function Rows({ difference, onPromote }: { difference: InstanceDifference; onPromote: (arg: string) => void }) {
  const { id, onlyIn, changes } = difference
  const denial = usePermissionDenial("editor")
  if (onlyIn) {
    return (
      <tr>
        <td>{id}</td>
        <td className="muted">The card</td>
        <td>{onlyIn === "other" ? "Present" : "Absent"}</td>
        <td>{onlyIn === "project" ? "Present" : "Absent"}</td>
        <td />
      </tr>
    )
  }
  return changes.map(({ path, before, after }) => (
    <tr key={path}>
      <td>{id}</td>
      <td>
        <code>{path}</code>
      </td>
      <td>{shown(after)}</td>
      <td>{shown(before)}</td>
      <td>
        {path.startsWith(ARGS) && (
          <button
            type="button"
            className="button"
            aria-label={`Promote ${path} of ${id}`}
            disabled={!!denial}
            title={denial}
            onClick={() => onPromote(path.slice(ARGS.length))}
          >
            <ArrowRight /> Promote
          </button>
        )}
      </td>
    </tr>
  ))
}

function describePromotion(id: string, other: string, changes: Change[]) {
  if (changes.length === 0) return `${id} already has the value that ${other} last deployed.`
  return changes.map(({ path, after }) => `\`${path}\` of ${id} is now ${shown(after)}.`).join(" ")
}

function Comparison({ other }: { other: string }) {
  const { name } = useOpenProject()
  const revision = useProject((project) => project.revision)
  const send = useServerEdit()
  const [outcome, setOutcome] = useState<{ said?: string; error?: unknown }>({})
  const { data, error } = useFetched(
    useCallback(() => api.diff(name, other), [name, other]),
    revision,
  )
  const promote = (id: string, arg: string) =>
    send((project) => api.editArgs(project, id, { promote: { from: other, names: [arg] } })).then(
      ({ changes }) => setOutcome({ said: describePromotion(id, other, changes) }),
      (error: unknown) => setOutcome({ error }),
    )
  const failure = error ?? outcome.error
  return (
    <>
      {failure !== undefined && <ErrorCallout error={failure} />}
      <div role="status">{outcome.said && <Callout tone="good">{outcome.said}</Callout>}</div>
      {data?.length === 0 && <p className="muted">The two have the same instances.</p>}
      {data && data.length > 0 && (
        <table className="data-table comparison" aria-label="Differences">
          <thead>
            <tr>
              <th>Instance</th>
              <th>Field</th>
              <th>{other}</th>
              <th>{name}</th>
              <th>
                <span className="sr-only">Actions</span>
              </th>
            </tr>
          </thead>
          <tbody>
            {data.map((difference) => (
              <Rows key={difference.id} difference={difference} onPromote={(arg) => promote(difference.id, arg)} />
            ))}
          </tbody>
        </table>
      )}
    </>
  )
}

/** Two projects side by side. A promotion writes into the open one. */
export function CompareDialog({ onClose }: { onClose: () => void }) {
  const { name } = useOpenProject()
  const others = useWorkspace((workspace) => workspace.projects).filter((project) => project !== name)
  const [other, setOther] = useState("")
  return (
    <Modal title={`Compare ${name}`} variant="wide" onClose={onClose}>
      <div className="modal-body">
        <label className="labelled">
          With
          <select className="input" value={other} onChange={(event) => setOther(event.target.value)}>
            <option value="" disabled>
              Choose a project
            </option>
            {others.map((project) => (
              <option key={project}>{project}</option>
            ))}
          </select>
        </label>
        {other && (
          <>
            <p className="muted">
              Promote takes the value that {other} last deployed with success, and writes it into {name}.
            </p>
            <Comparison key={other} other={other} />
          </>
        )}
      </div>
    </Modal>
  )
}

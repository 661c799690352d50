import { useCallback, useState } from "react"
import { api } from "../api/client"
import type { AuditEntry } from "../api/types"
import type { DisplayStatus } from "../model/status"
import { notifyError } from "../store/toasts"
import { useWorkspace } from "../store/workspace"
import { ErrorCallout } from "../ui/Callout"
import { Modal } from "../ui/Modal"
import { Status } from "../ui/Status"
import { useFetched } from "../ui/useFetched"

type Page = Awaited<ReturnType<typeof api.audit>>

const OUTCOMES: Record<AuditEntry["outcome"], DisplayStatus> = {
  done: { tone: "good", label: "Done" },
  failed: { tone: "warn", label: "Failed" },
  denied: { tone: "bad", label: "Denied" },
}

const Row = ({ entry: { time, name, action, project, subject, outcome } }: { entry: AuditEntry }) => (
  <tr>
    <td className="muted">
      <time dateTime={time}>
        {new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" })}
      </time>
    </td>
    <th scope="row">{name}</th>
    <td>
      <code>{action}</code>
    </td>
    <td>{project}</td>
    <td className="muted">{subject}</td>
    <td>
      <Status {...OUTCOMES[outcome]} />
    </td>
  </tr>
)

function Entries({ project }: { project: string | undefined }) {
  const { data: first, error } = useFetched(useCallback(() => api.audit({ project }), [project]))
  const [longer, setLonger] = useState<Page>()
  if (error !== undefined) return <ErrorCallout error={error} />
  const shown = longer ?? first
  if (!shown) return null
  const { entries, next } = shown
  if (entries.length === 0) return <p className="empty-message">Nothing is recorded yet.</p>
  const append = (page: Page) => setLonger({ ...page, entries: [...entries, ...page.entries] })
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <div className="audit-entries" tabIndex={0}>
      <table className="data-table" aria-label="Audit log">
        <thead>
          <tr>
            {["When", "Who", "Action", "Project", "Subject", "Outcome"].map((title) => (
              <th key={title}>{title}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {[...entries.entries()].map(([at, entry]) => (
            <Row key={at} entry={entry} />
          ))}
        </tbody>
      </table>
      {next && (
        <button
          type="button"
          className="button"
          onClick={() => api.audit({ project, before: next }).then(append, notifyError)}
        >
          Show older
        </button>
      )}
    </div>
  )
}

export function AuditDialog({ onClose }: { onClose: () => void }) {
  const projects = useWorkspace((workspace) => workspace.projects)
  const [project, setProject] = useState("")
  return (
    <Modal title="Audit log" variant="wide" onClose={onClose}>
      <div className="modal-body audit">
        <select
          className="input"
          aria-label="Project"
          value={project}
          onChange={({ target }) => setProject(target.value)}
        >
          <option value="">Everything</option>
          {projects.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
        <Entries key={project} project={project || undefined} />
      </div>
    </Modal>
  )
}

import { Plus, X } from "lucide-react"
import { type FormEvent, useId, useState } from "react"
import { api } from "../api/client"
import type { CreatedToken, Role } from "../api/types"
import { ALL_PROJECTS, ROLE_DESCRIPTIONS, ROLES } from "../model/roles"
import { useWorkspace } from "../store/workspace"
import { ErrorCallout } from "../ui/Callout"
import { IconButton } from "../ui/IconButton"
import { RunnerProjects } from "./RunnerProjects"

type Grant = { key: number; project: string; role: Role }

function Roles({ grants, onChange }: { grants: Grant[]; onChange: (grants: Grant[]) => void }) {
  const projects = useWorkspace((workspace) => workspace.projects)
  const places = [...projects, ALL_PROJECTS]
  const free = places.filter((place) => !grants.some(({ project }) => project === place))
  const [next] = free
  const add = (project: string) =>
    onChange([...grants, { key: (grants.at(-1)?.key ?? 0) + 1, project, role: "viewer" }])
  return (
    <fieldset className="field" aria-label="Roles">
      <div className="field-head">Roles</div>
      {grants.map((grant, index) => (
        <div key={grant.key} className="grant">
          <select
            className="input"
            aria-label={`Role ${index + 1}`}
            value={grant.role}
            onChange={({ target }) => onChange(grants.with(index, { ...grant, role: target.value as Role }))}
          >
            {ROLES.map((role) => (
              <option key={role}>{role}</option>
            ))}
          </select>
          <span className="muted">on</span>
          <select
            className="input"
            aria-label={`Project ${index + 1}`}
            value={grant.project}
            onChange={({ target }) => onChange(grants.with(index, { ...grant, project: target.value }))}
          >
            {places
              .filter((place) => place === grant.project || free.includes(place))
              .map((place) => (
                <option key={place} value={place}>
                  {place === ALL_PROJECTS ? "every project" : place}
                </option>
              ))}
          </select>
          {grants.length > 1 && (
            <IconButton
              icon={X}
              label={`Remove role ${index + 1}`}
              onClick={() => onChange(grants.toSpliced(index, 1))}
            />
          )}
          <p className="field-notes">
            {ROLE_DESCRIPTIONS[grant.role]}
            {grant.role === "admin" && grant.project === ALL_PROJECTS && "; manages tokens, plugins and the identity"}.
          </p>
        </div>
      ))}
      {next && (
        <button type="button" className="button quiet more" onClick={() => add(next)}>
          <Plus /> Add a role
        </button>
      )}
    </fieldset>
  )
}

export function NewTokenForm({
  onCreated,
  onCancel,
}: {
  onCreated: (token: CreatedToken) => void
  onCancel: () => void
}) {
  const id = useId()
  const [name, setName] = useState("")
  const [forRunner, setForRunner] = useState(false)
  const [runner, setRunner] = useState("")
  const [served, setServed] = useState<string[]>([])
  const [grants, setGrants] = useState<Grant[]>(() => {
    const { route = "", projects } = useWorkspace.getState()
    return [{ key: 0, project: projects.includes(route) ? route : ALL_PROJECTS, role: "viewer" }]
  })
  const [sent, setSent] = useState(false)
  const [error, setError] = useState<unknown>()

  function create(event: FormEvent) {
    event.preventDefault()
    setSent(true)
    const roles = Object.fromEntries(grants.map(({ project, role }) => [project, role]))
    api
      .createToken({
        name: name.trim(),
        ...(forRunner ? { runner: runner.trim() || name.trim(), projects: served } : { roles }),
      })
      .then(onCreated, setError)
      .finally(() => setSent(false))
  }

  const text = { className: "input", autoComplete: "off", spellCheck: false }
  return (
    <form className="new-token" onSubmit={create}>
      <div className="modal-body">
        <div className="field">
          <label className="field-head" htmlFor={`${id}-name`}>
            Name
          </label>
          {/* biome-ignore lint/a11y/noAutofocus: the button that had the focus has just made way for this form */}
          <input {...text} id={`${id}-name`} autoFocus value={name} onChange={({ target }) => setName(target.value)} />
          <p className="field-notes">The history and the audit log show it.</p>
        </div>
        <div className="field" data-control="boolean">
          <label className="field-head" htmlFor={`${id}-kind`}>
            For a runner
          </label>
          <input
            id={`${id}-kind`}
            type="checkbox"
            className="switch"
            checked={forRunner}
            onChange={() => setForRunner(!forRunner)}
          />
          <p className="field-notes">It then has no role, and only connects a remote runner.</p>
        </div>
        {forRunner ? (
          <div className="field">
            <label className="field-head" htmlFor={`${id}-runner`}>
              Runner
            </label>
            <input
              {...text}
              id={`${id}-runner`}
              placeholder={name.trim() && `Default: ${name.trim()}`}
              value={runner}
              onChange={({ target }) => setRunner(target.value)}
            />
          </div>
        ) : (
          <Roles grants={grants} onChange={setGrants} />
        )}
        {forRunner && <RunnerProjects chosen={served} onChange={setServed} />}
        {error !== undefined && <ErrorCallout error={error} />}
      </div>
      <div className="modal-foot">
        <button type="button" className="button" onClick={onCancel}>
          Cancel
        </button>
        <button type="submit" className="button primary" disabled={sent || !name.trim()}>
          Create token
        </button>
      </div>
    </form>
  )
}

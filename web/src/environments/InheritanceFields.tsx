import type { InheritanceEdit } from "../api/types"
import { useWorkspace } from "../store/workspace"
import "./environments.css"

type Props = {
  /** The project that is edited, unless it is new. */
  project?: string
  value: InheritanceEdit
  onChange: (value: InheritanceEdit) => void
}

/** A project's `extends` and `abstract`. */
export function InheritanceFields({ project, value, onChange }: Props) {
  const projects = useWorkspace((workspace) => workspace.projects)
  // The user may have no role on the present base.
  const bases = [...new Set([...projects, ...(value.extends ? [value.extends] : [])])].filter((it) => it !== project)
  return (
    <div className="inheritance-fields">
      <label className="labelled">
        Extends
        <select
          className="input"
          value={value.extends ?? ""}
          onChange={(event) => onChange({ ...value, extends: event.target.value || null })}
        >
          <option value="">No project</option>
          {bases.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </label>
      <label className="row">
        <input
          type="checkbox"
          checked={value.abstract}
          onChange={(event) => onChange({ ...value, abstract: event.target.checked })}
        />
        Abstract: only to be extended, and never deployed
      </label>
    </div>
  )
}

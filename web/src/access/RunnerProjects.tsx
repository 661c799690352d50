import { useWorkspace } from "../store/workspace"

/** Picks the projects that a runner is kept to. */
export function RunnerProjects({ chosen, onChange }: { chosen: string[]; onChange: (chosen: string[]) => void }) {
  const projects = useWorkspace((workspace) => workspace.projects)
  const toggle = (name: string) =>
    onChange(chosen.includes(name) ? chosen.filter((other) => other !== name) : [...chosen, name])
  return (
    <fieldset className="field" aria-label="Projects">
      <div className="field-head">Projects</div>
      <div className="runner-projects">
        {projects.map((name) => (
          <label key={name} className="row">
            <input type="checkbox" checked={chosen.includes(name)} onChange={() => toggle(name)} />
            {name}
          </label>
        ))}
      </div>
      <p className="field-notes">
        {chosen.length === 0 ? "With none chosen, it serves every project." : "No other project can use it or see it."}
      </p>
    </fieldset>
  )
}

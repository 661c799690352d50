import type { Token } from "../api/types"
import { ALL_PROJECTS } from "../model/roles"

/** Lists a token's roles, or its runner and that one's projects. */
export const Grants = ({ roles, runner, projects }: Pick<Token, "roles" | "runner" | "projects">) => (
  <ul className="grants">
    {Object.entries(roles).map(([project, role]) => (
      <li key={project}>
        <strong>{role}</strong> on {project === ALL_PROJECTS ? "every project" : project}
      </li>
    ))}
    {runner && (
      <li>
        <strong>runner</strong> {runner}
        {projects && ` for ${projects.join(", ")}`}
      </li>
    )}
  </ul>
)

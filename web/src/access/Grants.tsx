import type { Token } from "../api/types"
import { ALL_PROJECTS } from "../model/roles"

/** Lists a token's roles, or its runner. */
export const Grants = ({ roles, runner }: Pick<Token, "roles" | "runner">) => (
  <ul className="grants">
    {Object.entries(roles).map(([project, role]) => (
      <li key={project}>
        <strong>{role}</strong> on {project === ALL_PROJECTS ? "every project" : project}
      </li>
    ))}
    {runner && (
      <li>
        <strong>runner</strong> {runner}
      </li>
    )}
  </ul>
)

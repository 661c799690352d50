import type { Role } from "../api/types"
import { ALL_PROJECTS, roleDenial } from "../model/roles"
import { useWorkspace } from "./workspace"

/**
 * A role on the open project, or with `*` on the whole workspace. The server enforces roles; the page only avoids
 * requests that it would refuse.
 */
export type RequiredRole = Role | `${Role}*`

/** Why the signed-in user lacks the role, or undefined if they have it. */
export function permissionDenial(required: RequiredRole, { me, route } = useWorkspace.getState()): string | undefined {
  const role = required.replace(ALL_PROJECTS, "") as Role
  return roleDenial(me, role, role === required ? (route ?? ALL_PROJECTS) : ALL_PROJECTS)
}

export const usePermissionDenial = (required: RequiredRole) =>
  useWorkspace((workspace) => permissionDenial(required, workspace))

export const useHasRole = (required: RequiredRole) => usePermissionDenial(required) === undefined

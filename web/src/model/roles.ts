import type { Role, Session } from "../api/types"
import { getOwn } from "./json"

/** Each role includes the ones before it. */
export const ROLES = ["viewer", "editor", "operator", "admin"] as const satisfies Role[]

/** In a token's roles, every project and the workspace itself. */
export const ALL_PROJECTS = "*"

export const ROLE_DESCRIPTIONS: Record<Role, string> = {
  viewer: "Sees cards, history and logs",
  editor: "Edits blueprints and sets secrets",
  operator: "Edits, plans and launches operations",
  admin: "Operates, reveals secrets, opens terminals",
}

const rank = (role: Role | undefined) => (role ? ROLES.indexOf(role) : -1)

export function roleOn(session: Session | undefined, project: string): Role | undefined {
  if (session?.owner) return "admin"
  return ROLES[Math.max(rank(getOwn(session?.roles, project)), rank(getOwn(session?.roles, ALL_PROJECTS)))]
}

/** Why the session lacks the role `needed` on the project, or undefined if it has it. */
export function roleDenial(session: Session | undefined, needed: Role, project: string): string | undefined {
  const role = roleOn(session, project)
  if (rank(role) >= rank(needed)) return undefined
  const place = project === ALL_PROJECTS ? "the whole workspace" : project
  return `This needs the role ${needed} on ${place}. ${role ? `Yours is ${role}.` : "You have none there."}`
}

import { create } from "zustand"
import { api } from "../api/client"
import type { InheritanceEdit, Session } from "../api/types"
import type { Library } from "../model/library"

type Workspace = {
  session:
    | { kind: "loading" | "signed-in" }
    | { kind: "signed-out"; why?: string }
    | { kind: "failed"; message: string }
  /** Who is signed in. */
  me: Session | undefined
  library: Library
  projects: string[]
  /** The projects that were listed once, and are no longer. */
  deletedProjects: string[]
  /** The project that the address names. */
  route: string | undefined
  /** Whether the address is that of the workspace page. */
  showsAll: boolean
}

const ALL_PROJECTS_PATH = "/workspace"

function projectFromUrl(): string | undefined {
  const name = /^\/projects\/([^/]+)/.exec(location.pathname)?.[1]
  try {
    return name && decodeURIComponent(name)
  } catch {
    return name
  }
}

const pageFromUrl = () => ({ route: projectFromUrl(), showsAll: location.pathname === ALL_PROJECTS_PATH })

export const useWorkspace = create<Workspace>(() => ({
  session: { kind: "loading" },
  me: undefined,
  library: { components: new Map(), entities: new Map(), problems: [] },
  projects: [],
  deletedProjects: [],
  ...pageFromUrl(),
}))

addEventListener("popstate", () => useWorkspace.setState(pageFromUrl()))

export function navigateToProject(project: string, how: "pushState" | "replaceState" = "pushState") {
  history[how](null, "", `/projects/${encodeURIComponent(project)}`)
  useWorkspace.setState({ route: project, showsAll: false })
}

export function navigateToAllProjects() {
  history.pushState(null, "", ALL_PROJECTS_PATH)
  useWorkspace.setState(pageFromUrl())
}

export async function loadProjects() {
  const projects = (await api.projects()).map((project) => project.name)
  useWorkspace.setState((last) => ({
    projects,
    deletedProjects: [...last.deletedProjects, ...last.projects].filter((name) => !projects.includes(name)),
  }))
}

export async function deleteProject(name: string) {
  await api.deleteProject(name)
  const projects = useWorkspace.getState().projects.filter((other) => other !== name)
  history.replaceState(null, "", "/")
  useWorkspace.setState({ projects, route: undefined })
  if (projects[0]) navigateToProject(projects[0], "replaceState")
}

export async function createProject(name: string, inheritance?: InheritanceEdit) {
  await loadProjects()
  // Check the list first: the request would give an empty blueprint to a project that has lost its own.
  const created = !useWorkspace.getState().projects.includes(name) && (await api.createProject(name))
  if (!created) throw new Error(`There already is a project named “${name}”.`)
  if (inheritance?.extends || inheritance?.abstract) await api.setInheritance(name, inheritance)
  await loadProjects()
  navigateToProject(name)
}

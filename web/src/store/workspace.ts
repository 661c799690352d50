import { create } from "zustand"
import { api, messageOf, onSignedOut } from "../api/client"
import { same } from "../model/json"
import type { Library } from "../model/library"

type Workspace = {
  session: { kind: "loading" | "signed-in" | "signed-out" } | { kind: "failed"; message: string }
  library: Library
  projects: string[]
  /** The projects that were listed once, and are no longer. */
  vanished: string[]
  /** The project that the address names. */
  route: string | undefined
}

function routed(): string | undefined {
  const name = /^\/projects\/([^/]+)/.exec(location.pathname)?.[1]
  try {
    return name && decodeURIComponent(name)
  } catch {
    return name
  }
}

export const useWorkspace = create<Workspace>(() => ({
  session: { kind: "loading" },
  library: { components: new Map(), entities: new Map(), problems: [] },
  projects: [],
  vanished: [],
  route: routed(),
}))

export const useLibrary = () => useWorkspace((workspace) => workspace.library)

addEventListener("popstate", () => useWorkspace.setState({ route: routed() }))
onSignedOut(() => useWorkspace.setState({ session: { kind: "signed-out" } }))

export function goTo(project: string, how: "pushState" | "replaceState" = "pushState") {
  history[how](null, "", `/projects/${encodeURIComponent(project)}`)
  useWorkspace.setState({ route: project })
}

let lastLibrary: unknown

export async function loadLibrary() {
  const fresh = await api.library()
  if (same(fresh, lastLibrary)) return
  lastLibrary = fresh
  const [components, entities] = [new Map(Object.entries(fresh.components)), new Map(Object.entries(fresh.entities))]
  useWorkspace.setState({ library: { components, entities, problems: fresh.problems } })
}

export async function loadProjects() {
  const projects = (await api.projects()).map((project) => project.name)
  useWorkspace.setState((last) => ({
    projects,
    vanished: [...last.vanished, ...last.projects].filter((name) => !projects.includes(name)),
  }))
}

export async function enter() {
  try {
    await Promise.all([loadLibrary(), loadProjects()])
    const { route, projects } = useWorkspace.getState()
    if (!route && projects[0]) goTo(projects[0], "replaceState")
    useWorkspace.setState({ session: { kind: "signed-in" } })
  } catch (error) {
    if (useWorkspace.getState().session.kind === "signed-out") return
    useWorkspace.setState({ session: { kind: "failed", message: messageOf(error) } })
  }
}

export async function signIn(token: string) {
  await api.signIn(token)
  await enter()
}

export async function deleteProject(name: string) {
  await api.deleteProject(name)
  const projects = useWorkspace.getState().projects.filter((other) => other !== name)
  history.replaceState(null, "", "/")
  useWorkspace.setState({ projects, route: undefined })
  if (projects[0]) goTo(projects[0], "replaceState")
}

export async function createProject(name: string) {
  await api.createProject(name)
  await loadProjects()
  goTo(name)
}

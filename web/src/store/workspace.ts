import { useEffect } from "react"
import { create } from "zustand"
import { api, messageOf, onSignedOut } from "../api/client"
import type { Session } from "../api/types"
import { jsonEqual } from "../model/json"
import type { Library } from "../model/library"
import { notify, notifyError } from "./toasts"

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
}

function projectFromUrl(): string | undefined {
  const name = /^\/projects\/([^/]+)/.exec(location.pathname)?.[1]
  try {
    return name && decodeURIComponent(name)
  } catch {
    return name
  }
}

export const useWorkspace = create<Workspace>(() => ({
  session: { kind: "loading" },
  me: undefined,
  library: { components: new Map(), entities: new Map(), problems: [] },
  projects: [],
  deletedProjects: [],
  route: projectFromUrl(),
}))

export const useLibrary = () => useWorkspace((workspace) => workspace.library)

addEventListener("popstate", () => useWorkspace.setState({ route: projectFromUrl() }))

/** Shows the sign-in page. Whoever comes next may see other projects, so these are forgotten. */
function showSignIn(why?: string) {
  if (useWorkspace.getState().session.kind === "signed-out") return
  useWorkspace.setState({ session: { kind: "signed-out", why }, me: undefined, projects: [], deletedProjects: [] })
}

function forceSignOut(why: (name: string) => string) {
  const { me } = useWorkspace.getState()
  showSignIn(me && why(me.name))
}

/** `reason` is the one that the server closed the socket with. */
export const onRevoked = (reason: string) =>
  forceSignOut((name) =>
    reason.includes("revoked") ? `The token \`${name}\` was revoked. Ask an admin for a new one.` : sessionEnded(name),
  )

const sessionEnded = (name: string) =>
  `The session of \`${name}\` has ended: it has run out, or another tab signed out or in.`

// A tab that shows no project has no socket for the server to close.
const otherTabs = new BroadcastChannel("signed-out")
otherTabs.onmessage = () => forceSignOut(sessionEnded)

onSignedOut(() =>
  forceSignOut(
    (name) =>
      `You are no longer signed in as \`${name}\`: the token was revoked or replaced, or another tab signed out.`,
  ),
)

// The tabs of a browser share one sign-in, so another may have changed it.
addEventListener("focus", async () => {
  if (useWorkspace.getState().session.kind !== "signed-in") return
  const now = await api.session().catch(() => undefined)
  const { me } = useWorkspace.getState()
  if (now && me && !jsonEqual(now, me)) location.reload()
})

export function navigateToProject(project: string, how: "pushState" | "replaceState" = "pushState") {
  history[how](null, "", `/projects/${encodeURIComponent(project)}`)
  useWorkspace.setState({ route: project })
}

let lastLibrary: unknown
/** The types whose stubs a card or a form has needed whole. */
const wanted = new Set<string>()

/** The whole components for those of `types` that are stubs. One that cannot be had stays a stub. */
async function fetchFullComponents(components: Library["components"], types: string[]) {
  const stubs = types.filter((type) => components.get(type)?.stub)
  const fetched = await Promise.all(stubs.map((type) => api.component(type).catch(notifyError)))
  return fetched.flatMap((component) => (component ? [[component.type, component] as const] : []))
}

/** Loads and completions take turns, so that a slow one cannot undo a later one. */
let queue: Promise<unknown> = Promise.resolve()

function enqueue(work: () => Promise<void>) {
  const done = queue.then(work)
  queue = done.catch(() => {})
  return done
}

export const loadLibrary = () =>
  enqueue(async () => {
    const fresh = await api.library()
    const listed = new Map(Object.entries(fresh.components))
    const full = await fetchFullComponents(listed, [...wanted])
    if (jsonEqual([fresh, full], lastLibrary)) return
    lastLibrary = [fresh, full]
    const [components, entities] = [new Map([...listed, ...full]), new Map(Object.entries(fresh.entities))]
    useWorkspace.setState({ library: { components, entities, problems: fresh.problems } })
  })

/** Puts whole components in the place of these types' stubs. */
export function loadFullComponents(types: string[]) {
  const library = () => useWorkspace.getState().library
  const missing = [...new Set(types)].filter((type) => library().components.get(type)?.stub && !wanted.has(type))
  if (missing.length === 0) return
  for (const type of missing) wanted.add(type)
  enqueue(async () => {
    const full = await fetchFullComponents(library().components, missing)
    useWorkspace.setState({ library: { ...library(), components: new Map([...library().components, ...full]) } })
  })
}

/** A type's component. If that is a stub, the whole one follows. */
export function useComponent(type: string) {
  const component = useLibrary().components.get(type)
  useEffect(() => loadFullComponents(component?.stub ? [type] : []), [component, type])
  return component
}

export async function loadProjects() {
  const projects = (await api.projects()).map((project) => project.name)
  useWorkspace.setState((last) => ({
    projects,
    deletedProjects: [...last.deletedProjects, ...last.projects].filter((name) => !projects.includes(name)),
  }))
}

export async function loadWorkspace() {
  try {
    const [me] = await Promise.all([api.session(), loadLibrary(), loadProjects()])
    const { route, projects } = useWorkspace.getState()
    if (!route && projects[0]) navigateToProject(projects[0], "replaceState")
    useWorkspace.setState({ session: { kind: "signed-in" }, me })
  } catch (error) {
    if (useWorkspace.getState().session.kind === "signed-out") return
    useWorkspace.setState({ session: { kind: "failed", message: messageOf(error) } })
  }
}

/** The server takes a good token out of the address, so one that is still there has been refused. */
export async function bootstrap() {
  const address = new URL(location.href)
  if (!address.searchParams.has("token")) return loadWorkspace()
  address.searchParams.delete("token")
  history.replaceState(null, "", address)
  await loadWorkspace()
  const why = "That sign-in link does not work: its token is wrong, revoked or replaced, or is a runner's."
  const { session, me } = useWorkspace.getState()
  if (session.kind === "signed-out") useWorkspace.setState({ session: { kind: "signed-out", why } })
  else notify(me ? `${why} You are still signed in as ${me.name}.` : why)
}

export async function signIn(token: string) {
  await api.signIn(token)
  await loadWorkspace()
}

export async function signOut() {
  await api.signOut()
  otherTabs.postMessage(null)
  showSignIn()
  history.replaceState(null, "", "/")
  // This tab's socket may have closed first, and blamed another tab.
  useWorkspace.setState({ session: { kind: "signed-out" }, route: undefined })
}

export async function deleteProject(name: string) {
  await api.deleteProject(name)
  const projects = useWorkspace.getState().projects.filter((other) => other !== name)
  history.replaceState(null, "", "/")
  useWorkspace.setState({ projects, route: undefined })
  if (projects[0]) navigateToProject(projects[0], "replaceState")
}

export async function createProject(name: string) {
  await loadProjects()
  // One that has lost its blueprint is listed, and would get an empty one.
  const created = !useWorkspace.getState().projects.includes(name) && (await api.createProject(name))
  if (!created) throw new Error(`There already is a project named “${name}”.`)
  await loadProjects()
  navigateToProject(name)
}

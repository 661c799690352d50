import { api, messageOf, onSignedOut } from "../api/client"
import { jsonEqual } from "../model/json"
import { loadLibrary } from "./library"
import { notify } from "./toasts"
import { loadProjects, navigateToProject, useWorkspace } from "./workspace"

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

export async function loadWorkspace() {
  try {
    const [me] = await Promise.all([api.session(), loadLibrary(), loadProjects()])
    const { route, projects, showsAll } = useWorkspace.getState()
    if (!route && !showsAll && projects[0]) navigateToProject(projects[0], "replaceState")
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
  useWorkspace.setState({ session: { kind: "signed-out" }, route: undefined, showsAll: false })
}

import { ReactFlowProvider } from "@xyflow/react"
import { FolderLock, FolderPlus, Unplug } from "lucide-react"
import { useEffect } from "react"
import { SignIn } from "../access/SignIn"
import { useHasRole } from "../store/permissions"
import { loadWorkspace } from "../store/session"
import { notifyError } from "../store/toasts"
import { createProject, useWorkspace } from "../store/workspace"
import { EmptyState } from "./EmptyState"
import { NewProjectForm } from "./ProjectMenu"
import { ProjectPage } from "./ProjectPage"
import { Toasts } from "./Toasts"
import { TopBar } from "./TopBar"
import { WorkspacePage } from "./WorkspacePage"
import "./shell.css"

function NoProject({ name }: { name: string | undefined }) {
  const deleted = useWorkspace(({ deletedProjects }) => deletedProjects.includes(name ?? ""))
  const mayCreate = useHasRole("editor*")
  if (!mayCreate) {
    const missing = name === undefined ? "There is no project that you can see" : `You can see no project named ${name}`
    return (
      <EmptyState icon={FolderLock} title={deleted ? `The project ${name} was deleted` : missing}>
        <p>The menu above lists the projects that your token opens. An admin can give you one that opens more.</p>
      </EmptyState>
    )
  }
  if (name === undefined) {
    return (
      <EmptyState icon={FolderPlus} title="This workspace has no project yet">
        <p>
          Name one and start drawing, or run <code>wirebay init</code> in the workspace and reload for a wired example.
        </p>
        <NewProjectForm />
      </EmptyState>
    )
  }
  return (
    <EmptyState
      icon={FolderPlus}
      title={deleted ? `The project ${name} was deleted` : `There is no project named ${name}`}
    >
      <p>Create it, or pick another from the menu above.</p>
      <button type="button" className="button primary" onClick={() => createProject(name).catch(notifyError)}>
        Create it
      </button>
    </EmptyState>
  )
}

function Page() {
  const { session, route, projects, showsAll } = useWorkspace()
  useEffect(() => {
    document.title = route ? `${route} · Wirebay` : "Wirebay"
  }, [route])
  switch (session.kind) {
    case "loading":
      return null
    case "signed-out":
      return <SignIn why={session.why} />
    case "failed":
      return (
        <main className="stage">
          <EmptyState icon={Unplug} title="The workspace cannot be opened">
            <p>{session.message}</p>
            <button type="button" className="button primary" onClick={loadWorkspace}>
              Try again
            </button>
          </EmptyState>
        </main>
      )
    case "signed-in":
      if (showsAll) return <WorkspacePage />
      return route !== undefined && projects.includes(route) ? (
        <ReactFlowProvider key={route}>
          <ProjectPage name={route} />
        </ReactFlowProvider>
      ) : (
        <>
          <TopBar />
          <main className="stage">
            <NoProject name={route} />
          </main>
        </>
      )
  }
}

export const App = () => (
  <>
    <Page />
    <Toasts />
  </>
)

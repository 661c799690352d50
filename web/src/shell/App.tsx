import { ReactFlowProvider } from "@xyflow/react"
import { FolderLock, FolderPlus, Unplug, X } from "lucide-react"
import { useEffect } from "react"
import { SignIn } from "../access/SignIn"
import { useHasRole } from "../store/permissions"
import { dismiss, notifyError, offerUndo, useToastStore } from "../store/toasts"
import { createProject, loadWorkspace, useWorkspace } from "../store/workspace"
import { IconButton } from "../ui/IconButton"
import { EmptyState } from "./EmptyState"
import { NewProjectForm } from "./ProjectMenu"
import { ProjectPage } from "./ProjectPage"
import { TopBar } from "./TopBar"
import "./shell.css"

function Toasts() {
  const { messages, undoable } = useToastStore()
  return (
    <div className="notices">
      {undoable && (
        <div className="notice notice-plain floating" role="status">
          <span>{undoable.message}</span>
          <button type="button" className="button" onClick={undoable.undo}>
            Undo
          </button>
          <IconButton icon={X} label="Dismiss" onClick={() => offerUndo(undefined)} />
        </div>
      )}
      {messages.map((message) => (
        <div key={message} className="notice floating" role="alert">
          <span>{message}</span>
          <IconButton icon={X} label="Dismiss" onClick={() => dismiss(message)} />
        </div>
      ))}
    </div>
  )
}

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
  const { session, route, projects } = useWorkspace()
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

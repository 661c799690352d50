import { Plus, Workflow } from "lucide-react"
import { useEffect, useState } from "react"
import { ActionDialog } from "../actions/ActionDialog"
import { Canvas } from "../canvas/Canvas"
import { CompositeView } from "../canvas/CompositeView"
import { openPalette } from "../canvas/dialogs/store"
import { Toolbars } from "../canvas/Toolbars"
import { EnvironmentDialogs } from "../environments/EnvironmentMenu"
import { Inspector } from "../inspector/Inspector"
import { HistoryDialog } from "../operations/HistoryDialog"
import { OperationButtons } from "../operations/OperationButtons"
import { OperationProgress } from "../operations/OperationProgress"
import { PlanPanel } from "../operations/PlanPanel"
import { QuestionDialog } from "../operations/QuestionDialog"
import { useSyncOrphans } from "../store/orphans"
import { resetPanels, usePanelStore } from "../store/panels"
import { useHasRole } from "../store/permissions"
import { createProjectStore, ProjectContext, useProject } from "../store/project"
import { useSelectedKeys } from "../store/selection"
import { Terminals } from "../terminal/Terminals"
import { Callout, ProblemText, problemKey } from "../ui/Callout"
import { EmptyState } from "./EmptyState"
import { ProjectStatus } from "./ProjectStatus"
import { TopBar } from "./TopBar"

/** Shows the open plan, or else the inspector if exactly one card is selected. */
function SidePanel() {
  const [id, ...others] = useSelectedKeys()
  const request = usePanelStore((operating) => operating.request)
  if (request) return <PlanPanel request={request} />
  return id !== undefined && others.length === 0 && <Inspector id={id} />
}

/** Says why nothing is drawn, or why what is drawn cannot be trusted. */
function CanvasMessage() {
  const unreadable = useProject(({ unreadable, connection }) => (connection === "live" ? unreadable : undefined))
  const problems = useProject((project) => project.problems)
  const empty = useProject(
    ({ instances, orphans, frames, notes }) => instances?.size === 0 && orphans.length + frames.size + notes.size === 0,
  )
  const mayEdit = useHasRole("editor")
  if (unreadable) {
    return (
      <div className="banner floating">
        <Callout tone="bad">
          <strong>
            The blueprint cannot be read. Mend the file, and the canvas follows. Your edits wait until then.
          </strong>
          {problems.length === 0 && unreadable}
          {problems.map((problem) => (
            <ProblemText key={problemKey(problem)} problem={problem} />
          ))}
        </Callout>
      </div>
    )
  }
  if (!empty) return null
  return (
    <EmptyState icon={Workflow} title="This project is empty">
      {mayEdit ? (
        <>
          <p>Add components, wire outputs to inputs, then press Update to make it real.</p>
          <button type="button" className="button primary" onClick={openPalette}>
            <Plus /> Add the first component
          </button>
        </>
      ) : (
        <p>Cards appear here as soon as an editor adds them.</p>
      )}
    </EmptyState>
  )
}

function Stage() {
  useSyncOrphans()
  const loaded = useProject((project) => project.instances !== undefined)
  return (
    <main className="stage">
      {loaded && (
        <>
          <Canvas />
          <CanvasMessage />
          <Toolbars />
          <CompositeView />
          <OperationProgress />
          <SidePanel />
        </>
      )}
    </main>
  )
}

export function ProjectPage({ name }: { name: string }) {
  const [project] = useState(() => createProjectStore(name))
  const history = usePanelStore((operating) => operating.history)
  useEffect(project.open, [])
  useEffect(() => resetPanels, [])
  return (
    <ProjectContext value={project}>
      <TopBar status={<ProjectStatus />} actions={<OperationButtons />} />
      <Stage />
      <Terminals />
      {history && <HistoryDialog opensOn={history} />}
      <EnvironmentDialogs />
      <ActionDialog />
      <QuestionDialog />
    </ProjectContext>
  )
}

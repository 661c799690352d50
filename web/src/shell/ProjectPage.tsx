import { Plus, Workflow } from "lucide-react"
import { useEffect, useState } from "react"
import { Canvas } from "../canvas/Canvas"
import { Inside } from "../canvas/Inside"
import { openPalette, Tools } from "../canvas/Tools"
import { Inspector } from "../inspector/Inspector"
import { Actions } from "../operate/Actions"
import { History } from "../operate/History"
import { clearOperating, useOperating } from "../operate/operations"
import { PlanPanel } from "../operate/PlanPanel"
import { Progress } from "../operate/Progress"
import { QuestionDialog } from "../operate/QuestionDialog"
import { useMay } from "../store/access"
import { useSelection } from "../store/board"
import { useOrphans } from "../store/orphans"
import { createProject, ProjectContext, useProject } from "../store/project"
import { Callout, ProblemText, problemKey } from "../ui/Callout"
import { Health } from "./Health"
import { TopBar } from "./TopBar"
import { Welcome } from "./Welcome"

/** The side of the stage holds the plan under review, or else the one card that is selected. */
function Selection() {
  const [id, ...others] = useSelection()
  const request = useOperating((operating) => operating.request)
  if (request) return <PlanPanel request={request} />
  return id !== undefined && others.length === 0 && <Inspector id={id} />
}

/** Says why nothing is drawn, or why what is drawn cannot be trusted. */
function Hint() {
  const unreadable = useProject(({ unreadable, connection }) => (connection === "live" ? unreadable : undefined))
  const problems = useProject((project) => project.problems)
  const empty = useProject(
    ({ instances, orphans, frames, notes }) => instances?.size === 0 && orphans.length + frames.size + notes.size === 0,
  )
  const mayEdit = useMay("editor")
  if (unreadable) {
    return (
      <div className="banner floating">
        <Callout tone="bad">
          <strong>The blueprint cannot be read. Mend the file, and the canvas follows.</strong>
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
    <Welcome icon={Workflow} title="This project is empty">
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
    </Welcome>
  )
}

function Stage() {
  useOrphans()
  const loaded = useProject((project) => project.instances !== undefined)
  return (
    <main className="stage">
      {loaded && (
        <>
          <Canvas />
          <Hint />
          <Tools />
          <Inside />
          <Progress />
          <Selection />
        </>
      )}
    </main>
  )
}

export function ProjectPage({ name }: { name: string }) {
  const [project] = useState(() => createProject(name))
  const history = useOperating((operating) => operating.history)
  useEffect(project.open, [])
  useEffect(() => clearOperating, [])
  return (
    <ProjectContext value={project}>
      <TopBar status={<Health />} actions={<Actions />} />
      <Stage />
      {history && <History opensOn={history} />}
      <QuestionDialog />
    </ProjectContext>
  )
}

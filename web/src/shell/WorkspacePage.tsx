import {
  Background,
  type Edge,
  Handle,
  MarkerType,
  type Node,
  type NodeProps,
  Position,
  ReactFlow,
} from "@xyflow/react"
import { useEffect, useMemo, useState } from "react"
import { api } from "../api/client"
import type { ProjectHealth, WorkspaceOverview } from "../api/types"
import { FIT_VIEW_OPTIONS } from "../canvas/viewport"
import { groupBy } from "../model/groupBy"
import { healthRows } from "../model/health"
import { layOut } from "../model/layout"
import { notifyError } from "../store/toasts"
import { loadProjects, navigateToProject } from "../store/workspace"
import { ErrorCallout } from "../ui/Callout"
import { Status } from "../ui/Status"
import { useFetched } from "../ui/useFetched"
import { PlanAllDialog } from "./PlanAllDialog"
import { TopBar } from "./TopBar"
import "./workspace-page.css"

/** It polls, because a WebSocket follows only one project. */
const POLL_MS = 5000
const CARD_HEIGHT = 170
/** Columns are moved this much further apart, to make room for the wires' labels. */
const STRETCH = 1.4

type ProjectNode = Node<ProjectHealth>

function ProjectCard({ data }: NodeProps<ProjectNode>) {
  const rows = healthRows(data)
  const open = () => loadProjects().then(() => navigateToProject(data.name), notifyError)
  return (
    <div className="card project-card" data-project={data.name} data-tone={rows[0]?.tone}>
      <div className="card-head">
        <Handle type="target" position={Position.Left} isConnectable={false} />
        <Handle type="source" position={Position.Right} isConnectable={false} />
        <button type="button" className="button quiet nopan" aria-label={`Open ${data.name}`} onClick={open}>
          <strong className="truncate">{data.name}</strong>
        </button>
      </div>
      <ul>
        {rows.map((row) => (
          <li key={row.label} title={row.detail}>
            <Status {...row} />
          </li>
        ))}
      </ul>
    </div>
  )
}

const nodeTypes = { project: ProjectCard }

/** One edge for all the wires from one project to another. */
function buildEdges({ wires }: WorkspaceOverview): Edge[] {
  return [...groupBy(wires, ({ provider, consumer }) => `${provider}/${consumer}`)].flatMap(
    ([id, [first, ...more]]) => {
      if (!first) return []
      const { provider: source, consumer: target, instanceId, output } = first
      const label = `${instanceId}.${output}${more.length > 0 ? ` +${more.length}` : ""}`
      const ariaLabel = `Wires from ${source} to ${target}`
      return { id, source, target, label, ariaLabel, markerEnd: { type: MarkerType.ArrowClosed } }
    },
  )
}

function ProjectGraph({ overview }: { overview: WorkspaceOverview }) {
  const [nodes, setNodes] = useState<ProjectNode[]>([])
  const edges = useMemo(() => buildEdges(overview), [overview])
  useEffect(() => {
    const boxes = overview.projects.map(({ name }) => ({ id: name, height: CARD_HEIGHT }))
    const positions = layOut(boxes, edges)
    setNodes((old) =>
      overview.projects.map((data) => {
        const { x, y } = positions.get(data.name) ?? { x: 0, y: 0 }
        const last = old.find(({ id }) => id === data.name)
        return { ...last, id: data.name, type: "project", position: { x: x * STRETCH, y }, data }
      }),
    )
  }, [overview, edges])
  if (nodes.length === 0) return null
  return (
    <ReactFlow
      className="workspace-page"
      nodes={nodes}
      edges={edges}
      nodeTypes={nodeTypes}
      onNodesChange={(changes) => setNodes((old) => changes.applyTo(old))}
      nodesDraggable={false}
      nodesConnectable={false}
      nodesFocusable={false}
      edgesFocusable={false}
      elementsSelectable={false}
      minZoom={0.1}
      fitView
      fitViewOptions={FIT_VIEW_OPTIONS}
    >
      <Background gap={24} size={1.5} />
    </ReactFlow>
  )
}

/** Every project that the user may see, with its health and the wires between them. */
export function WorkspacePage() {
  const [tick, setTick] = useState(0)
  const [planning, setPlanning] = useState(false)
  const fetched = useFetched(api.workspace, tick)
  // biome-ignore lint/correctness/useExhaustiveDependencies: each answer starts the wait for the next request
  useEffect(() => {
    const timer = setTimeout(() => setTick((last) => last + 1), POLL_MS)
    return () => clearTimeout(timer)
  }, [fetched])
  return (
    <>
      <TopBar
        actions={
          <button type="button" className="button" onClick={() => setPlanning(true)}>
            Plan all
          </button>
        }
      />
      {planning && <PlanAllDialog onClose={() => setPlanning(false)} />}
      <main className="stage">
        {fetched.data && <ProjectGraph overview={fetched.data} />}
        {fetched.error !== undefined && (
          <div className="banner floating">
            <ErrorCallout error={fetched.error} />
          </div>
        )}
      </main>
    </>
  )
}

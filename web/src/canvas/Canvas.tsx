import { Background, ReactFlow, useReactFlow, useViewportStore } from "@xyflow/react"
import { useEffect, useMemo } from "react"
import { useShallow } from "zustand/react/shallow"
import { useCanvasStore } from "../store/canvas"
import { useHighlightDependencies } from "../store/highlight"
import { syncImpact } from "../store/impact"
import { useHasRole } from "../store/permissions"
import { useOpenProject } from "../store/project"
import { selectedCardIds } from "../store/selection"
import { Annotation } from "./annotations/Annotation"
import { Card } from "./cards/Card"
import { expectRemovals } from "./commands/remove"
import { flowHandlers } from "./flowHandlers"
import { RemoteCard } from "./remote/RemoteCard"
import { syncWithProject } from "./syncWithProject"
import { FIT_VIEW_OPTIONS } from "./viewport"
import { ConnectionLine, WireLine } from "./Wire"
import "./canvas.css"

const nodeTypes = { card: Card, annotation: Annotation, remote: RemoteCard }
const edgeTypes = { wire: WireLine }
const ADD_TO_SELECTION_KEYS = ["Shift", "Control", "Meta"]
const ZOOMED_OUT_BELOW = 0.3
/**
 * Above this many cards, only the visible ones are rendered. Below it, all stay in the DOM so that Tab reaches them.
 */
const VIRTUALIZE_ABOVE = 40
const KEY_HELP = { "node.a11yDescription.default": "Press Enter to inspect a card or edit a text, and ? for all keys." }

export function Canvas() {
  const project = useOpenProject()
  const nodes = useCanvasStore((canvas) => canvas.nodes)
  const edges = useCanvasStore((canvas) => canvas.edges)
  const annotations = useCanvasStore((canvas) => canvas.annotations)
  const remotes = useCanvasStore((canvas) => canvas.remotes)
  const drawn = useMemo(() => [...nodes, ...annotations, ...remotes], [nodes, annotations, remotes])
  const { instances, frames, notes } = project.store.getState()
  const zoomedOut = useViewportStore(({ transform: [, , zoom] }) => zoom < ZOOMED_OUT_BELOW)
  const virtualized = nodes.length > VIRTUALIZE_ABOVE
  const flow = useReactFlow()
  const mayEdit = useHasRole("editor")
  const handlers = useMemo(() => flowHandlers({ project, flow }), [project, flow])
  useEffect(() => syncWithProject(project), [project])
  useEffect(() => syncImpact(project), [project])
  useEffect(() => expectRemovals(project), [project])
  useHighlightDependencies("project", useCanvasStore(useShallow(selectedCardIds)), edges)
  return (
    <ReactFlow
      {...handlers}
      className={zoomedOut ? "zoomed-out" : virtualized ? "virtualized" : undefined}
      nodes={drawn}
      edges={edges}
      nodeTypes={nodeTypes}
      edgeTypes={edgeTypes}
      connectionLineComponent={ConnectionLine}
      nodesDraggable={mayEdit}
      nodesConnectable={mayEdit}
      connectionRadius={28}
      connectOnClick={false}
      deleteKeyCode={null}
      onlyRenderVisibleElements={virtualized}
      ariaLabelConfig={KEY_HELP}
      multiSelectionKeyCode={ADD_TO_SELECTION_KEYS}
      elevateEdgesOnSelect={false}
      selectNodesOnDrag={false}
      zoomOnDoubleClick={false}
      minZoom={0.05}
      maxZoom={1.75}
      fitView={instances?.size !== 0 || frames.size + notes.size > 0}
      fitViewOptions={FIT_VIEW_OPTIONS}
    >
      <Background gap={24} size={1.5} />
    </ReactFlow>
  )
}

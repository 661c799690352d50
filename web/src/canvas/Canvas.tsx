import { Background, type Node, ReactFlow, type ReactFlowProps, useReactFlow, useViewportStore } from "@xyflow/react"
import { useEffect, useMemo } from "react"
import { useShallow } from "zustand/react/shallow"
import { connectEdit, connectionValidator } from "../model/wires"
import { resetCanvasStore, selectedCardIds, useCanvasStore, type WireEdge } from "../store/canvas"
import { useHighlightDependencies } from "../store/highlight"
import { syncImpact } from "../store/impact"
import { savedOrphanPosition } from "../store/orphans"
import { useHasRole } from "../store/permissions"
import { type Project, useOpenProject } from "../store/project"
import { notifyBriefly } from "../store/toasts"
import { loadFullComponents, useWorkspace } from "../store/workspace"
import { Annotation } from "./annotations/Annotation"
import { buildAnnotationNodes, noteBoxes } from "./annotations/nodes"
import { buildEdges, buildNodes, portOfHandle } from "./buildGraph"
import { Card } from "./cards/Card"
import { createOnNodesChange } from "./commands/arrange"
import { type CanvasContext, FIT_VIEW_OPTIONS, stageAspect } from "./commands/navigate"
import { openDialog } from "./dialogs/store"
import { ConnectionLine, WireLine } from "./Wire"
import "./canvas.css"

const nodeTypes = { card: Card, annotation: Annotation }
const edgeTypes = { wire: WireLine }
const ADD_TO_SELECTION_KEYS = ["Shift", "Control", "Meta"]
const ZOOMED_OUT_BELOW = 0.3
/** Up to this many cards, all are in the page, where Tab reaches them. */
const VIRTUALIZE_ABOVE = 40
const KEY_HELP = { "node.a11yDescription.default": "Press Enter to inspect a card or edit a text, and ? for all keys." }

/** Redraws the board when the graph changes. A change of state is not one: it reaches only its card. */
function syncWithProject({ store }: Project): () => void {
  const lastSeen = new Map<string, Node["position"]>()
  let drawn: unknown[] = []
  function redraw() {
    const { instances, children, orphans, frames, notes } = store.getState()
    const { library } = useWorkspace.getState()
    const sources = [instances, children, orphans, library, frames, notes]
    if (!instances || sources.every((source, index) => source === drawn[index])) return
    drawn = sources
    loadFullComponents([...instances.values()].map(({ type }) => type))
    for (const { id, position } of useCanvasStore.getState().nodes) lastSeen.set(id, position)
    const input = {
      instances,
      children,
      orphans,
      library,
      lastSeen,
      savedOrphanPosition,
      aspect: stageAspect,
    }
    useCanvasStore.setState((canvas) => {
      const nodes = buildNodes(canvas.nodes, { ...input, obstacles: noteBoxes(notes) })
      const annotations = buildAnnotationNodes(canvas.annotations, { frames, notes }, nodes)
      const editingText = annotations.find(({ id }) => id === canvas.editingText)?.id
      return { nodes, edges: buildEdges(canvas.edges, input), annotations, editingText }
    })
  }
  redraw()
  const cleanups = [store.subscribe(redraw), useWorkspace.subscribe(redraw), resetCanvasStore]
  return () => {
    for (const stop of cleanups) stop()
  }
}

/** A drag that ends on the card where it began is also a click on that card, which would select it. */
function swallowClick() {
  const swallow = (event: Event) => event.stopPropagation()
  addEventListener("click", swallow, true)
  setTimeout(() => removeEventListener("click", swallow, true))
}

/** Turns gestures into edits. */
function flowHandlers(context: CanvasContext): ReactFlowProps<Node, WireEdge> {
  const [{ store, edit }, flow] = [context.project, context.flow]
  const instances = () => store.getState().instances ?? new Map()
  const library = () => useWorkspace.getState().library
  return {
    onNodesChange: createOnNodesChange(context),
    onEdgesChange: (changes) => useCanvasStore.setState(({ edges }) => ({ edges: changes.applyTo(edges) })),
    onNodeClick: () => useCanvasStore.setState({ selectedChild: undefined }),
    onConnectStart(_, { nodeId, handleId }) {
      const start = portOfHandle(nodeId ?? "", handleId)
      useCanvasStore.setState({
        pendingConnection: start && { start, refusal: connectionValidator(library(), instances(), start) },
      })
    },
    isValidConnection({ source, sourceHandle, target, targetHandle }) {
      const { pendingConnection } = useCanvasStore.getState()
      const end =
        pendingConnection?.start.side === "outputs"
          ? portOfHandle(target, targetHandle)
          : portOfHandle(source, sourceHandle)
      return pendingConnection !== undefined && end !== undefined && !pendingConnection.refusal(end)
    },
    onConnect({ source, sourceHandle, target, targetHandle }) {
      const [from, to] = [portOfHandle(source, sourceHandle), portOfHandle(target, targetHandle)]
      if (from && to) edit(connectEdit(library(), instances(), from, to))
    },
    onConnectEnd(event, { isValid, toHandle, fromHandle }) {
      const moved = toHandle?.nodeId !== fromHandle?.nodeId || toHandle?.id !== fromHandle?.id
      const end = toHandle && moved && !isValid ? portOfHandle(toHandle.nodeId, toHandle.id) : undefined
      const why = end && useCanvasStore.getState().pendingConnection?.refusal(end)
      if (why) notifyBriefly(why)
      const start = useCanvasStore.getState().pendingConnection?.start
      const { clientX: x = 0, clientY: y = 0 } = ("changedTouches" in event ? event.changedTouches[0] : event) ?? {}
      if (start && !toHandle && document.elementFromPoint(x, y)?.matches(".react-flow__pane")) {
        openDialog({ kind: "palette", start, at: flow.screenToFlowPosition({ x, y }) })
      }
      swallowClick()
      useCanvasStore.setState({ pendingConnection: undefined })
    },
  }
}

export function Canvas() {
  const project = useOpenProject()
  const nodes = useCanvasStore((canvas) => canvas.nodes)
  const edges = useCanvasStore((canvas) => canvas.edges)
  const annotations = useCanvasStore((canvas) => canvas.annotations)
  const drawn = useMemo(() => [...nodes, ...annotations], [nodes, annotations])
  const { instances, frames, notes } = project.store.getState()
  const zoomedOut = useViewportStore(({ transform: [, , zoom] }) => zoom < ZOOMED_OUT_BELOW)
  const virtualized = nodes.length > VIRTUALIZE_ABOVE
  const flow = useReactFlow()
  const mayEdit = useHasRole("editor")
  const handlers = useMemo(() => flowHandlers({ project, flow }), [project, flow])
  useEffect(() => syncWithProject(project), [project])
  useEffect(() => syncImpact(project), [project])
  useHighlightDependencies("project", useCanvasStore(useShallow(selectedCardIds)), edges)
  return (
    <ReactFlow
      {...handlers}
      className={zoomedOut ? "far" : virtualized ? "crowded" : undefined}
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

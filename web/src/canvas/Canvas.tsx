import { Background, type Node, ReactFlow, type ReactFlowProps, useReactFlow, useViewportStore } from "@xyflow/react"
import { useEffect, useMemo } from "react"
import { useShallow } from "zustand/react/shallow"
import { connect, refusals } from "../model/wires"
import { useMay } from "../store/access"
import { clearBoard, selectedIds, useBoard, type WireEdge } from "../store/board"
import { followImpact } from "../store/impact"
import { useLighting } from "../store/lineage"
import { hint } from "../store/notices"
import { orphanSpot } from "../store/orphans"
import { type Project, useOpenProject } from "../store/project"
import { completeStubs, useWorkspace } from "../store/workspace"
import { Annotation } from "./Annotation"
import { drawAnnotations, placedNotes } from "./annotations"
import { Card } from "./Card"
import { type Desk, FIT, stageAspect } from "./desk"
import { drawEdges, drawNodes, portAt } from "./drawing"
import { followNodes } from "./moving"
import { showPicker } from "./pickers"
import { DrawnWire, WireLine } from "./Wire"
import "./canvas.css"

const nodeTypes = { card: Card, annotation: Annotation }
const edgeTypes = { wire: WireLine }
const ADD_TO_SELECTION_KEYS = ["Shift", "Control", "Meta"]
const FAR_ZOOM = 0.3
/** Up to this many cards, all are in the page, where Tab reaches them. */
const ALWAYS_DRAWN = 40
const KEY_HELP = { "node.a11yDescription.default": "Press Enter to inspect a card or edit a text, and ? for all keys." }

/** Redraws the board when the graph changes. A change of state is not one: it reaches only its card. */
function followProject({ store }: Project): () => void {
  const lastSeen = new Map<string, Node["position"]>()
  let drawn: unknown[] = []
  function redraw() {
    const { instances, children, orphans, frames, notes } = store.getState()
    const { library } = useWorkspace.getState()
    const sources = [instances, children, orphans, library, frames, notes]
    if (!instances || sources.every((source, index) => source === drawn[index])) return
    drawn = sources
    completeStubs([...instances.values()].map(({ type }) => type))
    for (const { id, position } of useBoard.getState().nodes) lastSeen.set(id, position)
    const scene = { instances, children, orphans, library, lastSeen, orphanSpot, aspect: stageAspect }
    useBoard.setState((board) => {
      const nodes = drawNodes(board.nodes, { ...scene, obstacles: placedNotes(notes) })
      const annotations = drawAnnotations(board.annotations, { frames, notes }, nodes)
      const writing = annotations.find(({ id }) => id === board.writing)?.id
      return { nodes, edges: drawEdges(board.edges, scene), annotations, writing }
    })
  }
  redraw()
  const stops = [store.subscribe(redraw), useWorkspace.subscribe(redraw), clearBoard]
  return () => {
    for (const stop of stops) stop()
  }
}

/** A drag that ends on the card where it began is also a click on that card, which would select it. */
function swallowClick() {
  const swallow = (event: Event) => event.stopPropagation()
  addEventListener("click", swallow, true)
  setTimeout(() => removeEventListener("click", swallow, true))
}

/** Turns gestures into edits. */
function gestures(desk: Desk): ReactFlowProps<Node, WireEdge> {
  const [{ store, edit }, flow] = [desk.project, desk.flow]
  const instances = () => store.getState().instances ?? new Map()
  const library = () => useWorkspace.getState().library
  return {
    onNodesChange: followNodes(desk),
    onEdgesChange: (changes) => useBoard.setState(({ edges }) => ({ edges: changes.applyTo(edges) })),
    onNodeClick: () => useBoard.setState({ child: undefined }),
    onConnectStart(_, { nodeId, handleId }) {
      const start = portAt(nodeId ?? "", handleId)
      useBoard.setState({ wiring: start && { start, refusal: refusals(library(), instances(), start) } })
    },
    isValidConnection({ source, sourceHandle, target, targetHandle }) {
      const { wiring } = useBoard.getState()
      const end = wiring?.start.side === "outputs" ? portAt(target, targetHandle) : portAt(source, sourceHandle)
      return wiring !== undefined && end !== undefined && !wiring.refusal(end)
    },
    onConnect({ source, sourceHandle, target, targetHandle }) {
      const [from, to] = [portAt(source, sourceHandle), portAt(target, targetHandle)]
      if (from && to) edit(connect(library(), instances(), from, to))
    },
    onConnectEnd(event, { isValid, toHandle, fromHandle }) {
      const moved = toHandle?.nodeId !== fromHandle?.nodeId || toHandle?.id !== fromHandle?.id
      const end = toHandle && moved && !isValid ? portAt(toHandle.nodeId, toHandle.id) : undefined
      const why = end && useBoard.getState().wiring?.refusal(end)
      if (why) hint(why)
      const start = useBoard.getState().wiring?.start
      const { clientX: x = 0, clientY: y = 0 } = ("changedTouches" in event ? event.changedTouches[0] : event) ?? {}
      if (start && !toHandle && document.elementFromPoint(x, y)?.matches(".react-flow__pane")) {
        showPicker({ kind: "palette", start, at: flow.screenToFlowPosition({ x, y }) })
      }
      swallowClick()
      useBoard.setState({ wiring: undefined })
    },
  }
}

export function Canvas() {
  const project = useOpenProject()
  const nodes = useBoard((board) => board.nodes)
  const edges = useBoard((board) => board.edges)
  const annotations = useBoard((board) => board.annotations)
  const drawn = useMemo(() => [...nodes, ...annotations], [nodes, annotations])
  const { instances, frames, notes } = project.store.getState()
  const far = useViewportStore(({ transform: [, , zoom] }) => zoom < FAR_ZOOM)
  const crowded = nodes.length > ALWAYS_DRAWN
  const flow = useReactFlow()
  const mayEdit = useMay("editor")
  const handlers = useMemo(() => gestures({ project, flow }), [project, flow])
  useEffect(() => followProject(project), [project])
  useEffect(() => followImpact(project), [project])
  useLighting("project", useBoard(useShallow(selectedIds)), edges)
  return (
    <ReactFlow
      {...handlers}
      className={far ? "far" : crowded ? "crowded" : undefined}
      nodes={drawn}
      edges={edges}
      nodeTypes={nodeTypes}
      edgeTypes={edgeTypes}
      connectionLineComponent={DrawnWire}
      nodesDraggable={mayEdit}
      nodesConnectable={mayEdit}
      connectionRadius={28}
      connectOnClick={false}
      deleteKeyCode={null}
      onlyRenderVisibleElements={crowded}
      ariaLabelConfig={KEY_HELP}
      multiSelectionKeyCode={ADD_TO_SELECTION_KEYS}
      selectNodesOnDrag={false}
      zoomOnDoubleClick={false}
      minZoom={0.05}
      maxZoom={1.75}
      fitView={instances?.size !== 0 || frames.size + notes.size > 0}
      fitViewOptions={FIT}
    >
      <Background gap={24} size={1.5} />
    </ReactFlow>
  )
}

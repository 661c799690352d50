import { Background, type Node, type NodeProps, ReactFlow, ReactFlowProvider, useReactFlow } from "@xyflow/react"
import { ArrowLeft, ChevronRight } from "lucide-react"
import { useEffect, useMemo, useRef, useState } from "react"
import type { Instance } from "../api/types"
import { keepUnchanged } from "../model/blueprint"
import { useOperating } from "../operate/operations"
import { PlanMark } from "../operate/PlanMark"
import { select, useBoard, type WireEdge } from "../store/board"
import { openComposite, useInside, useUnitsBelow } from "../store/inside"
import { useLighting } from "../store/lineage"
import { useInstanceState, useOpenProject } from "../store/project"
import { useLibrary } from "../store/workspace"
import { Failure } from "../ui/Callout"
import { CardBody } from "./Card"
import { covered } from "./covered"
import { stageAspect } from "./desk"
import { drawEdges, drawNodes } from "./drawing"
import { Marks } from "./Marks"
import { WireLine } from "./Wire"
import "./inside.css"

const nodeTypes = {
  card: ({ id, data }: NodeProps) => (
    <>
      <PlanMark id={id} />
      <Marks id={id} />
      <CardBody id={id} unfolded={data.unfolded as string} child={data.child as Instance} />
    </>
  ),
}
const edgeTypes = { wire: WireLine }

/** The right side is left to the inspector. Above one that lies below, the cards would be too small to read. */
const fit = () => ({ maxZoom: 1, padding: { left: "40px", right: `${covered().right + 40}px`, y: "80px" } }) as const

function Units({ parent, units }: { parent: string; units: Record<string, Instance> }) {
  const library = useLibrary()
  const flow = useReactFlow()
  const picked = useBoard((board) => board.child)
  const [nodes, setNodes] = useState<Node[]>([])
  const [edges, setEdges] = useState<WireEdge[]>([])
  const [firstFit] = useState(fit)
  const last = useRef<ReadonlyMap<string, Instance>>(new Map())
  const selected = useMemo(() => (picked ? [picked] : []), [picked])
  useLighting("inside", selected, edges)

  useEffect(() => {
    const named = Object.values(units).map((unit) => {
      const short = unit.id.slice(parent.length + 1)
      return [unit.id, unit.id.endsWith(unit.name) ? { ...unit, name: short } : unit] as const
    })
    const instances = keepUnchanged(last.current, new Map(named))
    const reshaped = last.current.size > 0 && [...instances.keys()].join() !== [...last.current.keys()].join()
    last.current = instances
    const scene = { instances, library, children: new Map(), orphans: [], lastSeen: new Map(), aspect: stageAspect }
    setNodes((old) =>
      drawNodes(reshaped ? [] : old, scene).map((node) => ({
        ...node,
        data: { ...node.data, child: instances.get(node.id) },
      })),
    )
    setEdges((old) => drawEdges(old, scene))
    if (reshaped) flow.fitView(fit())
  }, [parent, units, library, flow])

  if (nodes.length === 0) return null
  return (
    <ReactFlow
      id="inside"
      nodes={nodes.map((node) => (node.id === picked ? { ...node, selected: true } : node))}
      edges={edges}
      nodeTypes={nodeTypes}
      edgeTypes={edgeTypes}
      onNodesChange={(changes) => {
        setNodes((old) => changes.applyTo(old).map((node) => (node.selected ? { ...node, selected: false } : node)))
        for (const { id, selected } of changes.getByType("select")) if (selected) select(id)
      }}
      onPaneClick={() => select(parent)}
      nodesDraggable={false}
      nodesConnectable={false}
      edgesFocusable={false}
      deleteKeyCode={null}
      selectionKeyCode={null}
      multiSelectionKeyCode={null}
      zoomOnDoubleClick={false}
      minZoom={0.05}
      maxZoom={1.75}
      fitView
      fitViewOptions={firstFit}
    >
      <Background id="inside" gap={24} size={1.5} />
    </ReactFlow>
  )
}

function leave(key: string) {
  openComposite(undefined)
  select(key)
  const card = `.react-flow__node[data-id="${CSS.escape(key.split(".")[0] ?? key)}"]`
  requestAnimationFrame(() => document.querySelector<HTMLElement>(card)?.focus())
}

function View({ id }: { id: string }) {
  const { name: project } = useOpenProject()
  const state = useInstanceState(id)
  const { data, error } = useUnitsBelow(id)
  const view = useRef<HTMLElement>(null)
  const gone = !state || state.orphaned
  useEffect(() => {
    if (gone) openComposite(undefined)
  }, [gone])

  useEffect(() => {
    // What it covers is out of reach of the keyboard too.
    const beneath: HTMLElement[] = []
    for (let at = view.current?.previousElementSibling; at; at = at.previousElementSibling) {
      if (at instanceof HTMLElement) beneath.push(at)
    }
    for (const element of beneath) element.inert = true
    view.current?.focus()
    function onKeyDown(event: KeyboardEvent) {
      const { key, target } = event
      if (key !== "Escape" || !(target instanceof Element) || target.matches("input, textarea, select")) return
      // An open plan takes the key, whether its listener comes before this one or after.
      if (event.defaultPrevented || useOperating.getState().request) return
      if (target !== document.body && !target.closest(".inside, .inspector")) return
      event.stopImmediatePropagation()
      leave(id)
    }
    addEventListener("keydown", onKeyDown, true)
    return () => {
      removeEventListener("keydown", onKeyDown, true)
      for (const element of beneath) element.inert = false
    }
  }, [id])

  return (
    <section ref={view} className="inside" tabIndex={-1} aria-label={`Inside ${state?.name ?? id}`}>
      <nav className="crumbs floating" aria-label="Breadcrumb">
        <button type="button" className="button quiet" aria-label={`Back to ${project}`} onClick={() => leave(id)}>
          <ArrowLeft /> {project}
        </button>
        <ChevronRight />
        <strong className="clip" aria-current="location">
          {state?.name ?? id}
        </strong>
        <span className="muted">Read-only</span>
        <kbd>Esc</kbd>
      </nav>
      {error !== undefined && <Failure error={error} />}
      {data && Object.keys(data).length === 0 && <p className="blank">With these args, it has no children.</p>}
      {data && (
        <ReactFlowProvider>
          <Units parent={id} units={data} />
        </ReactFlowProvider>
      )}
    </section>
  )
}

/** An open composite: its children as live cards, over the project's canvas. */
export function Inside() {
  const key = useInside((inside) => inside.key)
  useEffect(() => () => openComposite(undefined), [])
  return key !== undefined && <View key={key} id={key} />
}

import { Background, type Node, type NodeProps, ReactFlow, ReactFlowProvider, useReactFlow } from "@xyflow/react"
import { ArrowLeft, ChevronRight } from "lucide-react"
import { useEffect, useMemo, useRef, useState } from "react"
import type { Instance } from "../api/types"
import { keepUnchanged } from "../model/blueprint"
import { PlanOverlay } from "../operations/PlanOverlay"
import { useCanvasStore, type WireEdge } from "../store/canvas"
import { openComposite, useChildUnits, useCompositeStore } from "../store/composite"
import { useHighlightDependencies } from "../store/highlight"
import { useLibrary } from "../store/library"
import { usePanelStore } from "../store/panels"
import { useInstanceState, useOpenProject } from "../store/project"
import { selectInstance } from "../store/selection"
import { ErrorCallout } from "../ui/Callout"
import { buildEdges, buildNodes } from "./buildGraph"
import { CardBody } from "./cards/Card"
import { CardOverlays } from "./cards/CardOverlays"
import { inspectorInsets } from "./inspectorInsets"
import { stageAspect } from "./viewport"
import { WireLine } from "./Wire"
import "./composite-view.css"

const nodeTypes = {
  card: ({ id, data }: NodeProps) => (
    <>
      <PlanOverlay id={id} />
      <CardOverlays id={id} />
      <CardBody id={id} unfolded={data.unfolded as string} child={data.child as Instance} />
    </>
  ),
}
const edgeTypes = { wire: WireLine }

/**
 * Leaves room for an inspector at the right, but not for a bottom sheet: above that, cards would be too small to read.
 */
const fitOptions = () =>
  ({ maxZoom: 1, padding: { left: "40px", right: `${inspectorInsets().right + 40}px`, y: "80px" } }) as const

function ChildFlow({ parent, units }: { parent: string; units: Record<string, Instance> }) {
  const library = useLibrary()
  const flow = useReactFlow()
  const selectedChild = useCanvasStore((canvas) => canvas.selectedChild)
  const [nodes, setNodes] = useState<Node[]>([])
  const [edges, setEdges] = useState<WireEdge[]>([])
  const [firstFit] = useState(fitOptions)
  const last = useRef<ReadonlyMap<string, Instance>>(new Map())
  const selected = useMemo(() => (selectedChild ? [selectedChild] : []), [selectedChild])
  useHighlightDependencies("inside", selected, edges)

  useEffect(() => {
    const named = Object.values(units).map((unit) => {
      const short = unit.id.slice(parent.length + 1)
      return [unit.id, unit.id.endsWith(unit.name) ? { ...unit, name: short } : unit] as const
    })
    const instances = keepUnchanged(last.current, new Map(named))
    const reshaped = last.current.size > 0 && [...instances.keys()].join() !== [...last.current.keys()].join()
    last.current = instances
    const input = { instances, library, children: new Map(), orphans: [], lastSeen: new Map(), aspect: stageAspect }
    setNodes((old) =>
      buildNodes(reshaped ? [] : old, input).map((node) => ({
        ...node,
        data: { ...node.data, child: instances.get(node.id) },
      })),
    )
    setEdges((old) => buildEdges(old, input))
    if (reshaped) flow.fitView(fitOptions())
  }, [parent, units, library, flow])

  if (nodes.length === 0) return null
  return (
    <ReactFlow
      id="inside"
      nodes={nodes.map((node) => (node.id === selectedChild ? { ...node, selected: true } : node))}
      edges={edges}
      nodeTypes={nodeTypes}
      edgeTypes={edgeTypes}
      elevateEdgesOnSelect={false}
      onNodesChange={(changes) => {
        setNodes((old) => changes.applyTo(old).map((node) => (node.selected ? { ...node, selected: false } : node)))
        for (const { id, selected } of changes.getByType("select")) if (selected) selectInstance(id)
      }}
      onPaneClick={() => selectInstance(parent)}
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

function closeComposite(key: string) {
  openComposite(undefined)
  selectInstance(key)
  const card = `.react-flow__node[data-id="${CSS.escape(key.split(".")[0] ?? key)}"]`
  requestAnimationFrame(() => document.querySelector<HTMLElement>(card)?.focus())
}

function CompositeOverlay({ id }: { id: string }) {
  const { name: project } = useOpenProject()
  const state = useInstanceState(id)
  const { data, error } = useChildUnits(id)
  const view = useRef<HTMLElement>(null)
  const gone = !state || state.orphaned
  useEffect(() => {
    if (gone) openComposite(undefined)
  }, [gone])

  useEffect(() => {
    // Make the covered canvas inert, so that Tab cannot reach it.
    const beneath: HTMLElement[] = []
    for (let at = view.current?.previousElementSibling; at; at = at.previousElementSibling) {
      if (at instanceof HTMLElement) beneath.push(at)
    }
    for (const element of beneath) element.inert = true
    view.current?.focus()
    function onKeyDown(event: KeyboardEvent) {
      const { key, target } = event
      if (key !== "Escape" || !(target instanceof Element) || target.matches("input, textarea, select")) return
      // Escape closes an open plan first, whichever of the two listeners runs first.
      if (event.defaultPrevented || usePanelStore.getState().request) return
      if (target !== document.body && !target.closest(".composite-view, .inspector")) return
      event.stopImmediatePropagation()
      closeComposite(id)
    }
    addEventListener("keydown", onKeyDown, true)
    return () => {
      removeEventListener("keydown", onKeyDown, true)
      for (const element of beneath) element.inert = false
    }
  }, [id])

  return (
    <section ref={view} className="composite-view" tabIndex={-1} aria-label={`Inside ${state?.name ?? id}`}>
      <nav className="breadcrumb floating" aria-label="Breadcrumb">
        <button
          type="button"
          className="button quiet"
          aria-label={`Back to ${project}`}
          onClick={() => closeComposite(id)}
        >
          <ArrowLeft /> {project}
        </button>
        <ChevronRight />
        <strong className="truncate" aria-current="location">
          {state?.name ?? id}
        </strong>
        <span className="muted">Read-only</span>
        <kbd>Esc</kbd>
      </nav>
      {error !== undefined && <ErrorCallout error={error} />}
      {data && Object.keys(data).length === 0 && <p className="empty-message">With these args, it has no children.</p>}
      {data && (
        <ReactFlowProvider>
          <ChildFlow parent={id} units={data} />
        </ReactFlowProvider>
      )}
    </section>
  )
}

/** An open composite: its children as live cards, over the project's canvas. */
export function CompositeView() {
  const key = useCompositeStore((inside) => inside.key)
  useEffect(() => () => openComposite(undefined), [])
  return key !== undefined && <CompositeOverlay key={key} id={key} />
}

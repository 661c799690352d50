import type { Edge, Node } from "@xyflow/react"
import { create } from "zustand"
import { useShallow } from "zustand/react/shallow"
import type { Position, Size } from "../api/types"
import type { AnnotationSection } from "../model/frames"
import type { Port, Wire } from "../model/wires"

export type WireEdge = Edge<{ wire: Wire; color: string }>

/** A frame or a note. `data.id` is its id in the blueprint. */
export type AnnotationNode = Node<{
  section: AnnotationSection
  id: string
  text: string
  color: string
  size: Size
  laidOutAt: Position | undefined
}>

/** What is drawn and what is picked. A node holds an id, a place and the folded outputs to show: its card reads the rest from the project. */
type CanvasState = {
  nodes: Node[]
  edges: WireEdge[]
  /** Apart from `nodes`, so that nothing takes one for a card. */
  annotations: AnnotationNode[]
  /** The node of the frame or note whose text is being edited. */
  editingText: string | undefined
  /** The child of the selected composite that the inspector shows. */
  selectedChild: string | undefined
  /** Set while a wire is being drawn. */
  pendingConnection: { start: Port; refusal: (end: Port) => string | undefined } | undefined
}

export const useCanvasStore = create<CanvasState>(() => ({
  nodes: [],
  edges: [],
  annotations: [],
  editingText: undefined,
  selectedChild: undefined,
  pendingConnection: undefined,
}))

export const resetCanvasStore = () => useCanvasStore.setState(useCanvasStore.getInitialState())

let selectionCache = { of: [] as Node[], ids: [] as string[] }

/** The selected cards. Many ask on each frame of a drag, and the nodes are gone through once. */
export function selectedCardIds({ nodes } = useCanvasStore.getState()): string[] {
  if (selectionCache.of !== nodes)
    selectionCache = { of: nodes, ids: nodes.filter((node) => node.selected).map((node) => node.id) }
  return selectionCache.ids
}

/** The keys that the inspector and the operations are about. */
export function selectedKeys(canvas = useCanvasStore.getState()): string[] {
  const ids = selectedCardIds(canvas)
  return ids.length === 1 && canvas.selectedChild?.startsWith(`${ids[0]}.`) ? [canvas.selectedChild] : ids
}

export const useSelectedKeys = () => useCanvasStore(useShallow(selectedKeys))

/** Selects these cards, frames and notes, by the ids of their nodes, and nothing else. */
export function selectNodes(ids: string[], child?: string) {
  const chosen = new Set(ids)
  function withSelected<T extends Node>(node: T): T {
    const selected = chosen.has(node.id)
    return selected === (node.selected ?? false) ? node : { ...node, selected }
  }
  useCanvasStore.setState(({ nodes, edges, annotations }) => ({
    selectedChild: child,
    edges: edges.map((edge) => (edge.selected ? { ...edge, selected: false } : edge)),
    nodes: nodes.map(withSelected),
    annotations: annotations.map(withSelected),
  }))
}

/** A card keeps its place and its selection under a new id. */
export function renameCard(from: string, to: string) {
  useCanvasStore.setState(({ nodes }) =>
    nodes.some(({ id }) => id === to)
      ? {}
      : { nodes: nodes.map((node) => (node.id === from ? { ...node, id: to } : node)) },
  )
}

/** Selects one instance, or none. A child's key selects the card that holds it. */
export function selectInstance(key: string | undefined) {
  // An orphan whose composite is gone is a card of its own, with dots in its id.
  const parts = key?.split(".") ?? []
  selectNodes(
    parts.map((_, index) => parts.slice(0, index + 1).join(".")),
    key,
  )
}

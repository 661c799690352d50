import type { Edge, Node } from "@xyflow/react"
import { create } from "zustand"
import type { Position, Size } from "../api/types"
import type { AnnotationSection } from "../model/annotations"
import { type Renames, renameKey } from "../model/renameInstance"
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

/** A card of another project. Its id is `PROJECT/ID`, and `data.wired` has the outputs that wires take from it. */
export type RemoteNode = Node<{ wired: string[] }>

/**
 * React Flow's nodes and edges, with the selection. A card's node holds only its id, its position and the folded
 * outputs to show: the card reads the rest from the project store.
 */
type CanvasState = {
  nodes: Node[]
  edges: WireEdge[]
  /** Kept out of `nodes`, so that code for cards never meets a frame or a note. */
  annotations: AnnotationNode[]
  /** Kept out of `nodes` too: they cannot be selected, moved or edited. */
  remotes: RemoteNode[]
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
  remotes: [],
  editingText: undefined,
  selectedChild: undefined,
  pendingConnection: undefined,
}))

/** Where each card was last drawn, also those that have left the canvas. */
export const lastPositions = new Map<string, Position>()

export function resetCanvasStore() {
  lastPositions.clear()
  useCanvasStore.setState(useCanvasStore.getInitialState())
}

/** A card keeps its place and its selection under a new id. */
export function renameCards(renames: Renames) {
  if (renames.size === 0) return
  for (const id of renames.keys()) lastPositions.delete(id)
  const taken = new Set(renames.values())
  useCanvasStore.setState(({ nodes, selectedChild }) => ({
    nodes: nodes.flatMap((node) => {
      const id = renames.get(node.id)
      return id ? { ...node, id } : taken.has(node.id) ? [] : node
    }),
    selectedChild: selectedChild && renameKey(selectedChild, renames),
  }))
}

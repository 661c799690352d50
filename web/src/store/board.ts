import type { Edge, Node } from "@xyflow/react"
import { create } from "zustand"
import { useShallow } from "zustand/react/shallow"
import type { Position, Size } from "../api/types"
import type { Section } from "../model/frames"
import type { Port, Wire } from "../model/wires"

export type WireEdge = Edge<{ wire: Wire; color: string }>

/** A frame or a note. `data.id` is its id in the blueprint. */
export type AnnotationNode = Node<{
  section: Section
  id: string
  text: string
  color: string
  size: Size
  laidOutAt: Position | undefined
}>

/** What is drawn and what is picked. A node holds an id, a place and the folded outputs to show: its card reads the rest from the project. */
type Board = {
  nodes: Node[]
  edges: WireEdge[]
  /** Apart from `nodes`, so that nothing takes one for a card. */
  annotations: AnnotationNode[]
  /** The node of the frame or note whose text is being edited. */
  writing: string | undefined
  /** The child of the selected composite that the inspector shows. */
  child: string | undefined
  /** Set while a wire is being drawn. */
  wiring: { start: Port; refusal: (end: Port) => string | undefined } | undefined
}

export const useBoard = create<Board>(() => ({
  nodes: [],
  edges: [],
  annotations: [],
  writing: undefined,
  child: undefined,
  wiring: undefined,
}))

export const clearBoard = () => useBoard.setState(useBoard.getInitialState())

let picked = { of: [] as Node[], ids: [] as string[] }

/** The selected cards. Many ask on each frame of a drag, and the nodes are gone through once. */
export function selectedIds({ nodes } = useBoard.getState()): string[] {
  if (picked.of !== nodes) picked = { of: nodes, ids: nodes.filter((node) => node.selected).map((node) => node.id) }
  return picked.ids
}

/** The keys that the inspector and the operations are about. */
export function selection(board = useBoard.getState()): string[] {
  const ids = selectedIds(board)
  return ids.length === 1 && board.child?.startsWith(`${ids[0]}.`) ? [board.child] : ids
}

export const useSelection = () => useBoard(useShallow(selection))

/** Selects these cards, frames and notes, by the ids of their nodes, and nothing else. */
export function selectCards(ids: string[], child?: string) {
  const chosen = new Set(ids)
  function marked<T extends Node>(node: T): T {
    const selected = chosen.has(node.id)
    return selected === (node.selected ?? false) ? node : { ...node, selected }
  }
  useBoard.setState(({ nodes, edges, annotations }) => ({
    child,
    edges: edges.map((edge) => (edge.selected ? { ...edge, selected: false } : edge)),
    nodes: nodes.map(marked),
    annotations: annotations.map(marked),
  }))
}

/** A card keeps its place and its selection under a new id. */
export function renameCard(from: string, to: string) {
  useBoard.setState(({ nodes }) =>
    nodes.some(({ id }) => id === to)
      ? {}
      : { nodes: nodes.map((node) => (node.id === from ? { ...node, id: to } : node)) },
  )
}

/** Selects one instance, or none. A child's key selects the card that holds it. */
export function select(key: string | undefined) {
  // An orphan whose composite is gone is a card of its own, with dots in its id.
  const parts = key?.split(".") ?? []
  selectCards(
    parts.map((_, index) => parts.slice(0, index + 1).join(".")),
    key,
  )
}

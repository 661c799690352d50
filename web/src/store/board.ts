import type { Edge, Node } from "@xyflow/react"
import { create } from "zustand"
import { useShallow } from "zustand/react/shallow"
import type { OperationRequest } from "../api/types"
import type { Port, Wire } from "../model/wires"

export type WireEdge = Edge<{ wire: Wire; color: string }>

/** What is drawn and what is picked. A node holds only an id and a place: its card reads the rest from the project. */
type Board = {
  nodes: Node[]
  edges: WireEdge[]
  /** The child of the selected composite that the inspector shows. */
  child: string | undefined
  /** Set while a wire is being drawn. */
  wiring: { start: Port; refusal: (end: Port) => string | undefined } | undefined
  dialog: { kind: "palette" | "logs" } | { kind: "plan"; request: OperationRequest } | undefined
}

export const useBoard = create<Board>(() => ({
  nodes: [],
  edges: [],
  child: undefined,
  wiring: undefined,
  dialog: undefined,
}))

export const clearBoard = () => useBoard.setState(useBoard.getInitialState())

export const showDialog = (dialog: Board["dialog"]) => useBoard.setState({ dialog })

export const closeDialog = () => showDialog(undefined)

/** The keys that the inspector and the operations are about. */
export const useSelection = () =>
  useBoard(
    useShallow(({ nodes, child }) => {
      const ids = nodes.filter((node) => node.selected).map((node) => node.id)
      return ids.length === 1 && child?.startsWith(`${ids[0]}.`) ? [child] : ids
    }),
  )

/** Selects one instance, or none. A child's key selects the card that holds it. */
export function select(key: string | undefined) {
  useBoard.setState(({ nodes, edges }) => ({
    child: key,
    edges: edges.map((edge) => (edge.selected ? { ...edge, selected: false } : edge)),
    nodes: nodes.map((node) => {
      const selected = `${key}.`.startsWith(`${node.id}.`) && key !== undefined
      return selected === (node.selected ?? false) ? node : { ...node, selected }
    }),
  }))
}

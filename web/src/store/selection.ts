import type { Node } from "@xyflow/react"
import { useShallow } from "zustand/react/shallow"
import { useCanvasStore } from "./canvas"

let selectionCache = { of: [] as Node[], ids: [] as string[] }

/** Cached by the `nodes` array, since many selectors call this at every step of a drag. */
export function selectedCardIds({ nodes } = useCanvasStore.getState()): string[] {
  if (selectionCache.of !== nodes)
    selectionCache = { of: nodes, ids: nodes.filter((node) => node.selected).map((node) => node.id) }
  return selectionCache.ids
}

/** The keys that the inspector and operations act on: the selected child, or else the selected cards. */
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

/** Selects one instance, or none. A child's key selects the card that holds it. */
export function selectInstance(key: string | undefined) {
  // An orphan whose composite is gone is a card of its own, with dots in its id.
  const parts = key?.split(".") ?? []
  selectNodes(
    parts.map((_, index) => parts.slice(0, index + 1).join(".")),
    key,
  )
}

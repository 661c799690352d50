import { useEffect } from "react"
import { create } from "zustand"
import { type Link, transitiveClosure } from "../model/graph"

type DependencyDirection = "upstream" | "downstream"

/** The selected cards, and their transitive closure in each direction, which includes them. */
type Highlight = Record<DependencyDirection | "selected", ReadonlySet<string>>

/** The project's cards and those of an open composite have no key in common. */
const useHighlightStore = create<{ project?: Highlight | undefined; inside?: Highlight | undefined }>(() => ({}))

/** Highlights the dependencies and the dependents of the selected cards of one canvas. */
export function useHighlightDependencies(canvas: "project" | "inside", selected: string[], links: Link[]) {
  useEffect(() => {
    if (selected.length === 0) return
    const closure = (direction: DependencyDirection) => transitiveClosure(links, direction)(selected)
    const highlight = { selected: new Set(selected), upstream: closure("upstream"), downstream: closure("downstream") }
    useHighlightStore.setState({ [canvas]: highlight })
    return () => useHighlightStore.setState({ [canvas]: undefined })
  }, [canvas, selected, links])
}

function useDirection(directionIn: (highlight: Highlight) => DependencyDirection | undefined) {
  return useHighlightStore(
    ({ project, inside }) => (project && directionIn(project)) ?? (inside && directionIn(inside)),
  )
}

/** What lies between two selected cards counts as downstream, since an edit to the selection reaches it. */
function directionOf(
  { upstream, downstream }: Highlight,
  source: string,
  target: string,
): DependencyDirection | undefined {
  if (downstream.has(source)) return "downstream"
  return upstream.has(target) ? "upstream" : undefined
}

export const useCardHighlight = (id: string) =>
  useDirection((highlight) => (highlight.selected.has(id) ? undefined : directionOf(highlight, id, id)))

export const useWireHighlight = (source: string, target: string) =>
  useDirection((highlight) => directionOf(highlight, source, target))

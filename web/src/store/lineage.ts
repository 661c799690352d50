import { useEffect } from "react"
import { create } from "zustand"
import { type Link, reacher } from "../model/reach"

export type Side = "upstream" | "downstream"

/** The selected cards, and for each side those with all that is on that side of them. */
type Lineage = Record<Side | "selected", ReadonlySet<string>>

/** The project's cards and those of an open composite have no key in common. */
const useLineages = create<{ project?: Lineage | undefined; inside?: Lineage | undefined }>(() => ({}))

/** Lights up what the selected cards of one canvas stand on, and what stands on them. */
export function useLighting(canvas: "project" | "inside", selected: string[], links: Link[]) {
  useEffect(() => {
    if (selected.length === 0) return
    const reach = (side: Side) => reacher(links, side)(selected)
    const lineage = { selected: new Set(selected), upstream: reach("upstream"), downstream: reach("downstream") }
    useLineages.setState({ [canvas]: lineage })
    return () => useLineages.setState({ [canvas]: undefined })
  }, [canvas, selected, links])
}

function useSide(sideIn: (lineage: Lineage) => Side | undefined) {
  return useLineages(({ project, inside }) => (project && sideIn(project)) ?? (inside && sideIn(inside)))
}

/** What lies between two selected cards counts as downstream, since an edit to the selection reaches it. */
function sideOf({ upstream, downstream }: Lineage, source: string, target: string): Side | undefined {
  if (downstream.has(source)) return "downstream"
  return upstream.has(target) ? "upstream" : undefined
}

export const useCardSide = (id: string) =>
  useSide((lineage) => (lineage.selected.has(id) ? undefined : sideOf(lineage, id, id)))

export const useWireSide = (source: string, target: string) => useSide((lineage) => sideOf(lineage, source, target))

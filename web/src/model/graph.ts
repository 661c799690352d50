import { groupBy } from "./groupBy"

export type Link = { source: string; target: string }

/** Returns a function that gives its start cards and all that are reachable from them in `direction`. */
export function transitiveClosure(
  links: Link[],
  direction: "upstream" | "downstream",
): (starts: Iterable<string>) => Set<string> {
  const [near, far] = direction === "upstream" ? (["target", "source"] as const) : (["source", "target"] as const)
  const next = groupBy(links, (link) => link[near])
  return (starts) => {
    const reached = new Set(starts)
    for (const id of reached) for (const link of next.get(id) ?? []) reached.add(link[far])
    return reached
  }
}

import type { Node } from "@xyflow/react"
import type { Position } from "../api/types"
import type { Instances } from "../model/blueprint"
import type { PlacedBox } from "../model/geometry"
import { groupBy } from "../model/groupBy"
import { getOwn, jsonEqual } from "../model/json"
import { layOut } from "../model/layout"
import { entityColor, type Library } from "../model/library"
import type { WatchedState } from "../model/watchedState"
import { allWires, isRemote, wireId } from "../model/wires"
import type { WireEdge } from "../store/canvas"
import { HEADER_IN, HEADER_OUT, handleId } from "./cards/handles"
import { cardHeight, wiredRows } from "./cards/size"

type GraphInput = Pick<WatchedState, "children" | "orphans"> & {
  instances: Instances
  library: Library
  /** Each card's last position. A deleted card leaves the canvas at once, and comes back there as an orphan. */
  lastSeen: ReadonlyMap<string, Position>
  savedOrphanPosition?: (id: string) => Position | undefined
  /**
   * The aspect ratio for automatic layout. A function, since it reads the DOM and is needed only if a card has no
   * position.
   */
  aspect?: () => number | undefined
  /** Whether cards of other projects are drawn, and so the wires from them. */
  hasRemotes?: boolean
  /** Boxes that automatic layout must not cover. */
  obstacles?: PlacedBox[]
}

/** A node for each instance and orphan. One with no position in the blueprint stays where it was first laid out. */
export function buildNodes(
  old: Node[],
  { instances, library, children, orphans, lastSeen, savedOrphanPosition, aspect, obstacles }: GraphInput,
): Node[] {
  const before = new Map(old.map((node) => [node.id, node]))
  const wires = allWires(instances)
  const outgoing = groupBy(wires, (wire) => wire.source)
  const boxes = [...new Set([...instances.keys(), ...orphans])].map((id) => {
    const [instance, node] = [instances.get(id), before.get(id)]
    const component = library.components.get(instance?.type ?? "")
    const used = new Set(outgoing.get(id)?.map(({ output }) => output ?? ""))
    const unfolded = [...used].filter((name) => getOwn(component?.outputs, name)?.folded)
    const height = cardHeight(component, children.get(id)?.length, unfolded) + wiredRows(instance).length * 24
    // Undoing a first move takes the position away again.
    const fixed = instance && (instance.position ?? (node?.data.laidOutAt as Position | undefined))
    return {
      id,
      height,
      unfolded: unfolded.join(),
      position:
        (node?.dragging ? undefined : fixed) ??
        node?.position ??
        lastSeen.get(id) ??
        (instance ? undefined : savedOrphanPosition?.(id)),
    }
  })
  const laidOut = layOut(
    boxes,
    wires.filter(({ source }) => !isRemote(source)),
    boxes.some((box) => !box.position) ? aspect?.() : undefined,
    obstacles,
  )
  return boxes.map(({ id, position, unfolded }) => {
    const node = before.get(id)
    const wanted = {
      position: position ?? laidOut.get(id) ?? { x: 0, y: 0 },
      deletable: instances.has(id),
      ariaLabel: instances.get(id)?.name ?? id,
    }
    if (!node) return { id, type: "card", data: { laidOutAt: laidOut.get(id), unfolded }, ...wanted }
    if (node.data.unfolded !== unfolded) return { ...node, ...wanted, data: { ...node.data, unfolded } }
    const { deletable, ariaLabel } = node
    return jsonEqual({ position: node.position, deletable, ariaLabel }, wanted) ? node : { ...node, ...wanted }
  })
}

export function buildEdges(old: WireEdge[], { instances, library, hasRemotes }: GraphInput): WireEdge[] {
  const before = new Map(old.map((edge) => [edge.id, edge]))
  const componentOf = (id: string) => library.components.get(instances.get(id)?.type ?? "")
  const edges = new Map<string, WireEdge>()
  for (const wire of allWires(instances)) {
    const { source, target } = wire
    const remote = hasRemotes && isRemote(source)
    if (!instances.has(source) && !remote) continue
    const output = getOwn(componentOf(source)?.outputs, wire.output ?? "")
    const input = wire.via === "inputs" && getOwn(componentOf(target)?.inputs, wire.name)
    const id = wireId(wire)
    const edge: WireEdge = {
      ...before.get(id),
      id,
      type: "wire",
      source,
      target,
      sourceHandle: (output || remote) && wire.output ? handleId("outputs", wire.output) : HEADER_OUT,
      targetHandle: input
        ? handleId("inputs", wire.name)
        : wire.via === "argsFrom" || wire.via === "secretsFrom"
          ? `${wire.via}:${wire.name}`
          : HEADER_IN,
      ariaLabel: `Wire from ${source} to ${target}`,
      data: { wire, color: entityColor(library, (remote ? input || undefined : output)?.entity) },
    }
    const last = before.get(id)
    edges.set(id, last && jsonEqual(last, edge) ? last : edge)
  }
  return [...edges.values()]
}

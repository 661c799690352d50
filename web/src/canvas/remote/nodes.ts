import type { Node } from "@xyflow/react"
import type { Instances } from "../../model/blueprint"
import { CARD_WIDTH, type PlacedBox } from "../../model/geometry"
import { groupBy } from "../../model/groupBy"
import { jsonEqual } from "../../model/json"
import { nearestFreePosition } from "../../model/layout"
import { allWires, isRemote } from "../../model/wires"
import type { RemoteNode } from "../../store/canvas"

/** The numbers follow remote-card.css. */
const WIDTH = 200
const heightOf = (outputs: number) => 56 + outputs * 32
const WIRE_LENGTH = 80
const UNMEASURED_HEIGHT = 260

/** A node for each card of another project that a wire comes from, as near as it fits to the left of its users. */
export function buildRemoteNodes(
  old: RemoteNode[],
  instances: Instances,
  cards: Node[],
  notes: PlacedBox[],
): RemoteNode[] {
  const remote = allWires(instances).filter(({ source }) => isRemote(source))
  if (remote.length === 0) return old.length === 0 ? old : []
  const before = new Map(old.map((node) => [node.id, node]))
  const boxes: PlacedBox[] = cards.map(({ id, position, measured }) => ({
    id,
    position,
    width: CARD_WIDTH,
    height: measured?.height ?? UNMEASURED_HEIGHT,
  }))
  const positions = new Map(boxes.map(({ id, position }) => [id, position]))
  boxes.push(...notes)
  return [...groupBy(remote, (wire) => wire.source)].map(([id, wires]) => {
    const [{ x, y } = { x: 0, y: 0 }] = wires
      .flatMap(({ target }) => positions.get(target) ?? [])
      .sort((a, b) => a.x - b.x)
    const data = { wired: [...new Set(wires.flatMap(({ output }) => output ?? []))] }
    const last = before.get(id)
    const height = Math.max(heightOf(data.wired.length), last?.measured?.height ?? 0)
    const position = nearestFreePosition({ x: x - WIDTH - WIRE_LENGTH, y }, height, boxes, WIDTH)
    boxes.push({ id, position, width: WIDTH, height })
    if (last && jsonEqual([last.position, last.data], [position, data])) return last
    return { ...last, id, type: "remote", position, data, draggable: false, selectable: false, focusable: false }
  })
}

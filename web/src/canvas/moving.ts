import type { Node, ReactFlowProps } from "@xyflow/react"
import type { Position } from "../api/types"
import type { Edit } from "../model/blueprint"
import { isFrame, LEAST_SIZE, liesIn, packFramed, type Section, shifted, withContents } from "../model/frames"
import { bounds, type Placed, rounded, widthOf } from "../model/geometry"
import type { JsonObject } from "../model/json"
import { settle, USUAL_ASPECT } from "../model/layout"
import { allWires } from "../model/wires"
import { type AnnotationNode, selectedIds, useBoard } from "../store/board"
import { annotationBox, selectedAnnotations, sized } from "./annotations"
import { allBoxes, bringIntoView, type Desk, FIT, stageAspect } from "./desk"

const NUDGE = 24

type Patches = Iterable<readonly [string, JsonObject | null]>

/** Sorts merge patches, by the ids of their nodes, into the blueprint's sections. Orphans are left out. */
export function bySection({ project }: Desk, patches: Patches): Record<Section | "instances", Edit> {
  const edits: Record<Section | "instances", [string, JsonObject | null][]> = { instances: [], frames: [], notes: [] }
  const annotations = new Map(useBoard.getState().annotations.map(({ id, data }) => [id, data]))
  for (const [node, patch] of patches) {
    const { section, id } = annotations.get(node) ?? { section: "instances" as const, id: node }
    if (project.store.getState()[section]?.has(id)) edits[section].push([id, patch])
  }
  return {
    instances: Object.fromEntries(edits.instances),
    frames: Object.fromEntries(edits.frames),
    notes: Object.fromEntries(edits.notes),
  }
}

/** Makes one edit of cards, frames and notes. */
export function editNodes(desk: Desk, patches: Patches) {
  const { instances, ...annotations } = bySection(desk, patches)
  desk.project.edit(instances, annotations)
}

const placeOf = ({ position }: { position: Position }) => ({ position: rounded(position) })

const outlineOf = (box: Placed) => ({
  ...placeOf(box),
  size: { width: Math.round(widthOf(box)), height: Math.round(box.height) },
})

/** An orphan has a place only on the board, so the board is moved too. */
function moveTo(desk: Desk, boxes: Placed[], patch: (box: Placed) => JsonObject = placeOf) {
  const { instances } = desk.project.store.getState()
  const places = new Map(boxes.filter(({ id }) => !instances?.has(id)).map((box) => [box.id, placeOf(box)]))
  useBoard.setState(({ nodes }) => ({
    nodes: nodes.map((node) => (places.has(node.id) ? { ...node, ...places.get(node.id) } : node)),
  }))
  editNodes(
    desk,
    boxes.map((box) => [box.id, patch(box)]),
  )
}

/** The selected frames, notes and cards, without orphans. */
function selected({ project }: Desk): Set<string> {
  const { instances } = project.store.getState()
  return new Set([...selectedIds().filter((id) => instances?.has(id)), ...selectedAnnotations().map(({ id }) => id)])
}

export function nudge(desk: Desk, { x, y }: Position) {
  const moved = withContents(selected(desk), allBoxes(desk)).map((box) => shifted(box, { x: x * NUDGE, y: y * NUDGE }))
  moveTo(desk, moved)
}

export function stretch(desk: Desk, { x, y }: Position) {
  const patches = selectedAnnotations().map(({ id, data: { size } }) => {
    const width = Math.max(LEAST_SIZE.width, size.width + x * NUDGE)
    return [id, { size: { width, height: Math.max(LEAST_SIZE.height, size.height + y * NUDGE) } }] as const
  })
  editNodes(desk, patches)
}

/** Lays out the selection with the frames that it lies in, or everything if it is one card or note, or none. */
export function tidy(desk: Desk) {
  const { instances = new Map(), orphans } = desk.project.store.getState()
  const [all, ids] = [allBoxes(desk), selected(desk)]
  const whole = ids.size < 2 && !selectedAnnotations().some(isFrame)
  const asked = all.filter(({ id }) => (whole ? instances.has(id) || !orphans.includes(id) : ids.has(id)))
  const frames = all.filter((frame) => isFrame(frame) && asked.some((box) => liesIn(box, frame)))
  const group = withContents(new Set([...asked, ...frames].map(({ id }) => id)), all)
  if (group.length === 0) return
  const members = new Set(group.map(({ id }) => id))
  const others = all.filter(({ id }) => !members.has(id))
  const packed = packFramed(group, allWires(instances), stageAspect() ?? USUAL_ASPECT)
  const places = settle(packed, [], bounds(group), others)
  const moved = packed.map((box) => ({ ...box, position: places.get(box.id) ?? box.position }))
  moveTo(desk, moved, (box) => (isFrame(box) ? outlineOf(box) : placeOf(box)))
  if (whole) desk.flow.fitView(FIT)
  else bringIntoView(desk, [...members])
}

/** What the dragged frames take along, as seen from one of them. It is settled when the drag starts. */
type Cargo = { frame: string; offsets: Map<string, Position> }

function cargoOf(desk: Desk, dragged: Set<string>, frame: string): Cargo {
  const boxes = withContents(dragged, allBoxes(desk))
  const { x, y } = boxes.find(({ id }) => id === frame)?.position ?? { x: 0, y: 0 }
  const carried = boxes.filter(({ id }) => !dragged.has(id))
  return { frame, offsets: new Map(carried.map(({ id, position: at }) => [id, { x: at.x - x, y: at.y - y }])) }
}

/** Follows drags and resizes on the board, and makes one edit of each when it ends. */
export function followNodes(desk: Desk): NonNullable<ReactFlowProps["onNodesChange"]> {
  let cargo: Cargo | undefined
  return (changes) => {
    const resize = changes.getByType("dimensions").find(({ resizing }) => resizing !== undefined)
    // A resize from the top or the left moves its frame, and nothing in it.
    const moves = resize ? [] : changes.getByType("position")
    const frame = moves.find(isFrame)
    if (frame && cargo?.frame !== frame.id) cargo = cargoOf(desk, new Set(moves.map(({ id }) => id)), frame.id)

    function carry<T extends Node>(node: T): T {
      const offset = cargo?.offsets.get(node.id)
      if (!offset || !frame?.position) return node
      const position = { x: frame.position.x + offset.x, y: frame.position.y + offset.y }
      return { ...node, position, dragging: frame.dragging }
    }
    useBoard.setState(({ nodes, annotations }) => ({
      nodes: frame ? changes.applyTo(nodes).map(carry) : changes.applyTo(nodes),
      annotations: (changes.applyTo(annotations) as AnnotationNode[]).map((node, index) => {
        if (node.id !== resize?.id || !resize.dimensions) return carry(node)
        return sized({ ...node, measured: annotations[index]?.measured }, resize.dimensions)
      }),
    }))

    const resized = resize && !resize.resizing && useBoard.getState().annotations.find(({ id }) => id === resize.id)
    if (resized) editNodes(desk, [[resized.id, outlineOf({ ...annotationBox(resized), ...resized.data.size })]])
    if (moves.length === 0 || moves.some(({ dragging }) => dragging)) return
    const ids = new Set([...moves.map(({ id }) => id), ...((frame && cargo?.offsets.keys()) ?? [])])
    cargo = undefined
    const { nodes, annotations } = useBoard.getState()
    const dropped = [...nodes, ...annotations].filter(({ id }) => ids.has(id))
    editNodes(
      desk,
      dropped.map((node) => [node.id, placeOf(node)]),
    )
  }
}

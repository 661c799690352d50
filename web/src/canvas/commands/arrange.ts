import type { Node, ReactFlowProps } from "@xyflow/react"
import type { Position } from "../../api/types"
import type { Edit } from "../../model/blueprint"
import {
  type AnnotationSection,
  isFrame,
  isInFrame,
  MIN_ANNOTATION_SIZE,
  packWithFrames,
  translateBox,
  withContents,
} from "../../model/frames"
import { bounds, type PlacedBox, roundPosition, widthOf } from "../../model/geometry"
import type { JsonObject } from "../../model/json"
import { DEFAULT_ASPECT, placeGroup } from "../../model/layout"
import { allWires } from "../../model/wires"
import { type AnnotationNode, selectedCardIds, useCanvasStore } from "../../store/canvas"
import { annotationBox, selectedAnnotations, withSize } from "../annotations/nodes"
import { allBoxes, bringIntoView, type CanvasContext, FIT_VIEW_OPTIONS, stageAspect } from "./navigate"

const KEYBOARD_STEP = 24

type Patches = Iterable<readonly [string, JsonObject | null]>

/** Sorts merge patches, by the ids of their nodes, into the blueprint's sections. Orphans are left out. */
export function patchesBySection(
  { project }: CanvasContext,
  patches: Patches,
): Record<AnnotationSection | "instances", Edit> {
  const edits: Record<AnnotationSection | "instances", [string, JsonObject | null][]> = {
    instances: [],
    frames: [],
    notes: [],
  }
  const annotations = new Map(useCanvasStore.getState().annotations.map(({ id, data }) => [id, data]))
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
export function editNodes(context: CanvasContext, patches: Patches) {
  const { instances, ...annotations } = patchesBySection(context, patches)
  context.project.edit(instances, annotations)
}

const positionPatch = ({ position }: { position: Position }) => ({ position: roundPosition(position) })

const boundsPatch = (box: PlacedBox) => ({
  ...positionPatch(box),
  size: { width: Math.round(widthOf(box)), height: Math.round(box.height) },
})

/** An orphan has a place only on the board, so the board is moved too. */
function moveTo(context: CanvasContext, boxes: PlacedBox[], patch: (box: PlacedBox) => JsonObject = positionPatch) {
  const { instances } = context.project.store.getState()
  const places = new Map(boxes.filter(({ id }) => !instances?.has(id)).map((box) => [box.id, positionPatch(box)]))
  useCanvasStore.setState(({ nodes }) => ({
    nodes: nodes.map((node) => (places.has(node.id) ? { ...node, ...places.get(node.id) } : node)),
  }))
  editNodes(
    context,
    boxes.map((box) => [box.id, patch(box)]),
  )
}

/** The selected frames, notes and cards, without orphans. */
function selectedNodeIds({ project }: CanvasContext): Set<string> {
  const { instances } = project.store.getState()
  return new Set([
    ...selectedCardIds().filter((id) => instances?.has(id)),
    ...selectedAnnotations().map(({ id }) => id),
  ])
}

export function moveSelection(context: CanvasContext, { x, y }: Position) {
  const moved = withContents(selectedNodeIds(context), allBoxes(context)).map((box) =>
    translateBox(box, { x: x * KEYBOARD_STEP, y: y * KEYBOARD_STEP }),
  )
  moveTo(context, moved)
}

export function resizeSelection(context: CanvasContext, { x, y }: Position) {
  const patches = selectedAnnotations().map(({ id, data: { size } }) => {
    const width = Math.max(MIN_ANNOTATION_SIZE.width, size.width + x * KEYBOARD_STEP)
    return [
      id,
      { size: { width, height: Math.max(MIN_ANNOTATION_SIZE.height, size.height + y * KEYBOARD_STEP) } },
    ] as const
  })
  editNodes(context, patches)
}

/** Lays out the selection with the frames that it lies in, or everything if it is one card or note, or none. */
export function autoLayout(context: CanvasContext) {
  const { instances = new Map(), orphans } = context.project.store.getState()
  const [all, ids] = [allBoxes(context), selectedNodeIds(context)]
  const whole = ids.size < 2 && !selectedAnnotations().some(isFrame)
  const asked = all.filter(({ id }) => (whole ? instances.has(id) || !orphans.includes(id) : ids.has(id)))
  const frames = all.filter((frame) => isFrame(frame) && asked.some((box) => isInFrame(box, frame)))
  const group = withContents(new Set([...asked, ...frames].map(({ id }) => id)), all)
  if (group.length === 0) return
  const members = new Set(group.map(({ id }) => id))
  const others = all.filter(({ id }) => !members.has(id))
  const packed = packWithFrames(group, allWires(instances), stageAspect() ?? DEFAULT_ASPECT)
  const places = placeGroup(packed, [], bounds(group), others)
  const moved = packed.map((box) => ({ ...box, position: places.get(box.id) ?? box.position }))
  moveTo(context, moved, (box) => (isFrame(box) ? boundsPatch(box) : positionPatch(box)))
  if (whole) context.flow.fitView(FIT_VIEW_OPTIONS)
  else bringIntoView(context, [...members])
}

/** What the dragged frames take along, as seen from one of them. It is settled when the drag starts. */
type FrameContents = { frame: string; offsets: Map<string, Position> }

function frameContents(context: CanvasContext, dragged: Set<string>, frame: string): FrameContents {
  const boxes = withContents(dragged, allBoxes(context))
  const { x, y } = boxes.find(({ id }) => id === frame)?.position ?? { x: 0, y: 0 }
  const carried = boxes.filter(({ id }) => !dragged.has(id))
  return { frame, offsets: new Map(carried.map(({ id, position: at }) => [id, { x: at.x - x, y: at.y - y }])) }
}

/** Follows drags and resizes on the board, and makes one edit of each when it ends. */
export function createOnNodesChange(context: CanvasContext): NonNullable<ReactFlowProps["onNodesChange"]> {
  let contents: FrameContents | undefined
  return (changes) => {
    const resize = changes.getByType("dimensions").find(({ resizing }) => resizing !== undefined)
    // A resize from the top or the left moves its frame, and nothing in it.
    const moves = resize ? [] : changes.getByType("position")
    const frame = moves.find(isFrame)
    if (frame && contents?.frame !== frame.id)
      contents = frameContents(context, new Set(moves.map(({ id }) => id)), frame.id)

    function moveWithFrame<T extends Node>(node: T): T {
      const offset = contents?.offsets.get(node.id)
      if (!offset || !frame?.position) return node
      const position = { x: frame.position.x + offset.x, y: frame.position.y + offset.y }
      return { ...node, position, dragging: frame.dragging }
    }
    useCanvasStore.setState(({ nodes, annotations }) => ({
      nodes: frame ? changes.applyTo(nodes).map(moveWithFrame) : changes.applyTo(nodes),
      annotations: (changes.applyTo(annotations) as AnnotationNode[]).map((node, index) => {
        if (node.id !== resize?.id || !resize.dimensions) return moveWithFrame(node)
        return withSize({ ...node, measured: annotations[index]?.measured }, resize.dimensions)
      }),
    }))

    const resized =
      resize && !resize.resizing && useCanvasStore.getState().annotations.find(({ id }) => id === resize.id)
    if (resized) editNodes(context, [[resized.id, boundsPatch({ ...annotationBox(resized), ...resized.data.size })]])
    if (moves.length === 0 || moves.some(({ dragging }) => dragging)) return
    const ids = new Set([...moves.map(({ id }) => id), ...((frame && contents?.offsets.keys()) ?? [])])
    contents = undefined
    const { nodes, annotations } = useCanvasStore.getState()
    const dropped = [...nodes, ...annotations].filter(({ id }) => ids.has(id))
    editNodes(
      context,
      dropped.map((node) => [node.id, positionPatch(node)]),
    )
  }
}

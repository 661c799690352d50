import type { Position } from "../../api/types"
import { isFrame, MIN_ANNOTATION_SIZE } from "../../model/annotations"
import { isInFrame, packWithFrames, withContents } from "../../model/frames"
import { bounds, type PlacedBox, translateBox } from "../../model/geometry"
import type { JsonObject } from "../../model/json"
import { DEFAULT_ASPECT, placeGroup } from "../../model/layout"
import { allWires } from "../../model/wires"
import { useCanvasStore } from "../../store/canvas"
import { selectedCardIds } from "../../store/selection"
import { selectedAnnotations } from "../annotations/nodes"
import { allBoxes } from "../boxes"
import type { CanvasContext } from "../context"
import { boundsPatch, editNodes, positionPatch } from "../editNodes"
import { bringIntoView, FIT_VIEW_OPTIONS, stageAspect } from "../viewport"

const KEYBOARD_STEP = 24

/** Orphans are not in the blueprint, so their positions are written to the canvas store. */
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

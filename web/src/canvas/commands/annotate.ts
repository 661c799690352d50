import type { Annotation, Position } from "../../api/types"
import { ANNOTATION_KINDS, type AnnotationSection, annotationNodeId, isFrame } from "../../model/annotations"
import type { Edit } from "../../model/blueprint"
import { frameAround, withContents } from "../../model/frames"
import { roundPosition } from "../../model/geometry"
import { nearestFreePosition } from "../../model/layout"
import { useCanvasStore } from "../../store/canvas"
import { selectedCardIds, selectNodes } from "../../store/selection"
import { currentAnnotation, selectedAnnotations } from "../annotations/nodes"
import { allBoxes } from "../boxes"
import type { CanvasContext } from "../context"
import { editNodes, patchesBySection } from "../editNodes"
import { bringIntoView, viewportCenter } from "../viewport"

/** A frame or a note with its id and section, as copy and paste carry it. */
export type AnnotationEntry = { section: AnnotationSection; id: string; annotation: Annotation }

/** The suffix is random, so that two tabs never pick the same id. */
export function newAnnotationId(section: AnnotationSection): string {
  const [random = 0] = crypto.getRandomValues(new Uint32Array(1))
  return `${ANNOTATION_KINDS[section].name.toLowerCase()}-${random.toString(36)}`
}

function addAndEditText(
  context: CanvasContext,
  section: AnnotationSection,
  fields: Partial<Annotation>,
  also?: ReturnType<typeof patchesBySection>,
) {
  const id = newAnnotationId(section)
  const { instances = {}, frames = {}, notes = {} } = also ?? {}
  const annotations: Record<AnnotationSection, Edit> = { frames, notes }
  context.project.edit(instances, { ...annotations, [section]: { ...annotations[section], [id]: fields } })
  const node = annotationNodeId(section, id)
  selectNodes([node])
  bringIntoView(context, [node])
  useCanvasStore.setState({ editingText: node })
}

/** Adds an empty frame or note, as near to the middle of the view as there is room. A note may lie in a frame. */
export function addAnnotation(context: CanvasContext, section: AnnotationSection) {
  const { size } = ANNOTATION_KINDS[section]
  const centre = viewportCenter(context)
  const wanted: Position = { x: centre.x - size.width / 2, y: centre.y - size.height / 2 }
  const others = allBoxes(context).filter((box) => section === "frames" || !isFrame(box))
  const position = roundPosition(nearestFreePosition(wanted, size.height, others, size.width))
  addAndEditText(context, section, section === "frames" ? { position, size } : { position })
}

export function frameSelection(context: CanvasContext) {
  const ids = new Set([...selectedCardIds(), ...selectedAnnotations().map(({ id }) => id)])
  const held = withContents(ids, allBoxes(context))
  const { position, ...size } = frameAround(held)
  // Save the auto-placed positions too, or the next layout could move those nodes out of the frame.
  const pinned = held.map((box) => [box.id, { position: roundPosition(box.position) }] as const)
  addAndEditText(context, "frames", { position, size }, patchesBySection(context, pinned))
}

export const startEditingText = () => useCanvasStore.setState({ editingText: currentAnnotation()?.id })

export const setAnnotationColor = (context: CanvasContext, color: string) =>
  editNodes(
    context,
    selectedAnnotations().map(({ id }) => [id, { color }]),
  )

/** The selected frames and notes, each at the place where it is drawn. */
export const selectedAnnotationEntries = ({ project }: CanvasContext): AnnotationEntry[] =>
  selectedAnnotations().flatMap(({ position, data: { section, id } }) => {
    const annotation = project.store.getState()[section].get(id)
    return annotation ? { section, id, annotation: { ...annotation, position } } : []
  })

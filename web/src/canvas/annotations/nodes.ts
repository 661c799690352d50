import type { Node } from "@xyflow/react"
import type { Annotation, Size } from "../../api/types"
import {
  ANNOTATION_KINDS,
  ANNOTATION_SECTIONS,
  type AnnotationSection,
  annotationNodeId,
  isFrame,
} from "../../model/annotations"
import type { Annotations, Blueprint } from "../../model/editSteps"
import { bounds, CARD_WIDTH, COLUMN_GAP, type PlacedBox } from "../../model/geometry"
import { jsonEqual } from "../../model/json"
import { type AnnotationNode, useCanvasStore } from "../../store/canvas"

/** These estimate a note's height until it is measured. They follow annotations.css. */
const NOTE_TEXT = { letter: 8, line: 21, padding: 28 }
/** A frame's node lies above the cards for its title and resize handles. The rest of it lets pointer events through. */
const FRAME_STYLE = { pointerEvents: "none", zIndex: 1 } as const

function noteHeight(text: string, width = CARD_WIDTH): number {
  const perLine = Math.max(1, (width - NOTE_TEXT.padding) / NOTE_TEXT.letter)
  const lines = text.split("\n").reduce((sum, line) => sum + Math.max(1, Math.ceil(line.length / perLine)), 0)
  return NOTE_TEXT.padding + lines * NOTE_TEXT.line
}

/** A note grows with its text, so `size.height` is only its minimum height. */
export function withSize(node: AnnotationNode, size: Size): AnnotationNode {
  const { width, height } = size
  const data = { ...node.data, size }
  // React Flow does not measure an off-screen node again, and `fitView` uses `measured`, so set that too.
  if (isFrame(node)) return { ...node, data, width, height, measured: node.measured && size, style: FRAME_STYLE }
  const initialHeight = Math.max(height, noteHeight(data.text, width))
  return { ...node, data, width, height: undefined, initialHeight, style: { minHeight: height } }
}

export function annotationBox({ id, position, data: { size }, measured, initialHeight }: AnnotationNode): PlacedBox {
  return { id, position, width: size.width, height: measured?.height ?? initialHeight ?? size.height }
}

export const annotationBoxes = () => useCanvasStore.getState().annotations.map(annotationBox)

export const selectedAnnotations = (canvas = useCanvasStore.getState()) =>
  canvas.annotations.filter((node) => node.selected)

/** The frame or note that has the focus, or else the one that is selected alone. */
export function currentAnnotation(): AnnotationNode | undefined {
  const { nodes, annotations } = useCanvasStore.getState()
  const focused = document.activeElement?.closest<HTMLElement>(".react-flow__node")?.dataset.id
  if (focused !== undefined) return annotations.find(({ id }) => id === focused)
  const [only, ...others] = selectedAnnotations()
  return others.length === 0 && !nodes.some((node) => node.selected) ? only : undefined
}

export function buildAnnotationNode(
  section: AnnotationSection,
  id: string,
  annotation: Annotation,
  old?: AnnotationNode,
) {
  const { name, placeholder, color, size } = ANNOTATION_KINDS[section]
  const busy = old?.dragging || old?.resizing ? old : undefined
  const { laidOutAt } = old?.data ?? {}
  const node: AnnotationNode = {
    ...old,
    id: annotationNodeId(section, id),
    type: "annotation",
    // Undoing a first move takes the position away again.
    position: busy?.position ?? annotation.position ?? laidOutAt ?? { x: 0, y: 0 },
    ariaLabel: `${name}: ${annotation.text || placeholder}`,
    data: { section, id, text: annotation.text, color: annotation.color ?? color, size, laidOutAt },
  }
  return withSize(node, busy?.data.size ?? annotation.size ?? size)
}

export const noteBoxes = (notes: Annotations): PlacedBox[] =>
  [...notes].flatMap(([id, note]) => (note.position ? annotationBox(buildAnnotationNode("notes", id, note)) : []))

/** A node for each frame and note. Those with no position go in a column to the right of all else, and stay there. */
export function buildAnnotationNodes(
  old: AnnotationNode[],
  blueprint: Pick<Blueprint, AnnotationSection>,
  cards: Node[],
) {
  const before = new Map(old.map((node) => [node.id, node]))
  const unplaced = new Set<AnnotationNode>()
  const nodes = ANNOTATION_SECTIONS.flatMap((section) =>
    [...blueprint[section]].map(([id, annotation]) => {
      const node = buildAnnotationNode(section, id, annotation, before.get(annotationNodeId(section, id)))
      if (!annotation.position && !node.data.laidOutAt) unplaced.add(node)
      return node
    }),
  )
  if (unplaced.size > 0) {
    const placed = [
      ...cards.map(({ id, position }) => ({ id, position, height: 0 })),
      ...nodes.filter((node) => !unplaced.has(node) && !node.data.laidOutAt).map(annotationBox),
    ]
    const edge = placed.length > 0 ? bounds(placed) : { x: 0, y: 0, width: 0 }
    const column = nodes.filter((node) => node.data.laidOutAt).map(annotationBox)
    let y = Math.max(edge.y, ...column.map(({ position, height }) => position.y + height + COLUMN_GAP))
    for (const node of unplaced) {
      node.position = node.data.laidOutAt = { x: edge.x + edge.width + COLUMN_GAP, y }
      y += annotationBox(node).height + COLUMN_GAP
    }
  }
  return nodes.map((node) => {
    const last = before.get(node.id)
    return last && jsonEqual(last, node) ? last : node
  })
}

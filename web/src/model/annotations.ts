import { CARD_WIDTH } from "./geometry"

export const ANNOTATION_COLORS = ["gray", "blue", "green", "yellow", "red", "purple"] as const

/** The names and defaults of frames and notes, keyed by the blueprint's section. */
export const ANNOTATION_KINDS = {
  frames: { name: "Frame", placeholder: "Untitled frame", color: "gray", size: { width: 640, height: 400 } },
  notes: { name: "Note", placeholder: "Empty note", color: "yellow", size: { width: CARD_WIDTH, height: 120 } },
} as const

export type AnnotationSection = keyof typeof ANNOTATION_KINDS

export const ANNOTATION_SECTIONS: AnnotationSection[] = ["frames", "notes"]
export const MIN_ANNOTATION_SIZE = { width: 96, height: 48 }

/** A frame, a note and a card may share an id, so the node's id is prefixed. No blueprint id has a colon. */
export const annotationNodeId = (section: AnnotationSection, id: string) => `${section}:${id}`

export const isFrame = ({ id }: { id: string }) => id.startsWith(annotationNodeId("frames", ""))

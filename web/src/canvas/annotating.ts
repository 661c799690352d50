import type { Annotation, Position } from "../api/types"
import type { Edit } from "../model/blueprint"
import { around, isFrame, KINDS, nodeId, type Section, withContents } from "../model/frames"
import { rounded } from "../model/geometry"
import { freeSpot } from "../model/layout"
import { selectCards, selectedIds, useBoard } from "../store/board"
import { currentAnnotation, selectedAnnotations } from "./annotations"
import { allBoxes, bringIntoView, type Desk, middle } from "./desk"
import { bySection, editNodes } from "./moving"

/** A frame or a note apart from any blueprint, as it is copied. */
export type Loose = { section: Section; id: string; written: Annotation }

/** The ending is random, so that two tabs never pick the same. */
export function newId(section: Section): string {
  const [random = 0] = crypto.getRandomValues(new Uint32Array(1))
  return `${KINDS[section].name.toLowerCase()}-${random.toString(36)}`
}

function addAndWrite(desk: Desk, section: Section, fields: Partial<Annotation>, also?: ReturnType<typeof bySection>) {
  const id = newId(section)
  const { instances = {}, frames = {}, notes = {} } = also ?? {}
  const annotations: Record<Section, Edit> = { frames, notes }
  desk.project.edit(instances, { ...annotations, [section]: { ...annotations[section], [id]: fields } })
  const node = nodeId(section, id)
  selectCards([node])
  bringIntoView(desk, [node])
  useBoard.setState({ writing: node })
}

/** Adds an empty frame or note, as near to the middle of the view as there is room. A note may lie in a frame. */
export function addAnnotation(desk: Desk, section: Section) {
  const { size } = KINDS[section]
  const centre = middle(desk)
  const wanted: Position = { x: centre.x - size.width / 2, y: centre.y - size.height / 2 }
  const others = allBoxes(desk).filter((box) => section === "frames" || !isFrame(box))
  const position = rounded(freeSpot(wanted, size.height, others, size.width))
  addAndWrite(desk, section, section === "frames" ? { position, size } : { position })
}

export function frameSelection(desk: Desk) {
  const ids = new Set([...selectedIds(), ...selectedAnnotations().map(({ id }) => id)])
  const held = withContents(ids, allBoxes(desk))
  const { position, ...size } = around(held)
  // What has no position yet could be laid out elsewhere next time, and leave the frame.
  const pinned = held.map((box) => [box.id, { position: rounded(box.position) }] as const)
  addAndWrite(desk, "frames", { position, size }, bySection(desk, pinned))
}

export const startWriting = () => useBoard.setState({ writing: currentAnnotation()?.id })

export const paint = (desk: Desk, color: string) =>
  editNodes(
    desk,
    selectedAnnotations().map(({ id }) => [id, { color }]),
  )

/** The selected frames and notes, each at the place where it is drawn. */
export const chosenAnnotations = ({ project }: Desk): Loose[] =>
  selectedAnnotations().flatMap(({ position, data: { section, id } }) => {
    const written = project.store.getState()[section].get(id)
    return written ? { section, id, written: { ...written, position } } : []
  })

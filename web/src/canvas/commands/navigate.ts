import type { Position } from "../../api/types"
import { CARD_WIDTH } from "../../model/geometry"
import { nearestInDirection } from "../../model/layout"
import { selectedCardIds, selectInstance, selectNodes } from "../../store/selection"
import { annotationBox, currentAnnotation, selectedAnnotations } from "../annotations/nodes"
import { cardBoxes } from "../boxes"
import type { CanvasContext } from "../context"
import { bringIntoView, FIT_VIEW_OPTIONS } from "../viewport"

const READABLE_ZOOM = 0.75

const cardElement = (id: string) =>
  document.querySelector<HTMLElement>(`.react-flow__node[data-id="${CSS.escape(id)}"]`)

const isSelected = (id: string) =>
  selectedCardIds().includes(id) || selectedAnnotations().some((node) => node.id === id)

/**
 * Retries for a few animation frames, since a new or off-screen card mounts late. Never takes the focus from a field or
 * a dialog.
 */
export function focusCard(id: string, frames = 10) {
  const focused = document.activeElement
  if (focused === document.body || focused?.closest(".react-flow")) cardElement(id)?.focus({ preventScroll: true })
  if (frames > 0 && document.activeElement !== cardElement(id)) {
    requestAnimationFrame(() => isSelected(id) && focusCard(id, frames - 1))
  }
}

/** The card that has the focus, or else the first that is selected. */
export const currentCard = () =>
  document.activeElement?.closest<HTMLElement>(".react-flow__node:not(.react-flow__node-annotation)")?.dataset.id ??
  selectedCardIds()[0]

/** Selects an instance, and shows it large enough to read. */
export function goToInstance(context: CanvasContext, key: string) {
  selectInstance(key)
  const box = cardBoxes(context).find(({ id }) => id === selectedCardIds()[0])
  if (!box) return
  const zoom = Math.max(context.flow.getZoom(), READABLE_ZOOM)
  context.flow.setCenter(box.position.x + CARD_WIDTH / 2, box.position.y + box.height / 2, { zoom })
  focusCard(box.id)
}

/** Selects a frame or a note, and shows all of it. */
export function goToAnnotation(context: CanvasContext, id: string) {
  selectNodes([id])
  context.flow.fitView({ ...FIT_VIEW_OPTIONS, nodes: [{ id }] })
  focusCard(id)
}

/** Goes to the next card in a direction, or from no card to the one nearest to the top left corner. */
export function selectNeighbor(context: CanvasContext, direction: Position, how: "alone" | "as well") {
  const [all, id] = [cardBoxes(context), currentCard()]
  const annotation = currentAnnotation()
  const from = annotation ? annotationBox(annotation) : all.find((box) => box.id === id)
  const next = from
    ? nearestInDirection(from.position, direction, all)
    : all.toSorted((a, b) => a.position.x + a.position.y - b.position.x - b.position.y)[0]
  if (!next) return
  selectNodes(how === "alone" ? [next.id] : [...selectedCardIds(), id ?? next.id, next.id])
  bringIntoView(context, [next.id])
  focusCard(next.id)
}

export function focusInspector() {
  const id = currentCard()
  if (id === undefined) return
  if (selectedCardIds().join() !== id) selectInstance(id)
  const focus = () => document.querySelector<HTMLElement>(".inspector [role=tab][aria-selected=true]")?.focus()
  focus()
  if (!document.activeElement?.closest(".inspector")) requestAnimationFrame(focus)
}

/** From the inspector back to its card, and from there to no selection. */
export function focusCardOrDeselect() {
  const [id] = selectedCardIds()
  const focused = document.activeElement
  if (focused instanceof HTMLElement) focused.blur()
  if (id !== undefined && focused?.closest(".inspector")) focusCard(id)
  else selectInstance(undefined)
}

import { type ReactFlowInstance, useReactFlow } from "@xyflow/react"
import { useMemo } from "react"
import type { Position } from "../../api/types"
import { bounds, CARD_WIDTH, type PlacedBox } from "../../model/geometry"
import { nearestInDirection } from "../../model/layout"
import { selectedCardIds, selectInstance, selectNodes, useCanvasStore } from "../../store/canvas"
import { type Project, useOpenProject } from "../../store/project"
import { useWorkspace } from "../../store/workspace"
import { annotationBox, annotationBoxes, currentAnnotation, selectedAnnotations } from "../annotations/nodes"
import { cardHeight } from "../buildGraph"

/** What a command works on: the project, and the view of it. */
export type CanvasContext = { project: Project; flow: ReactFlowInstance }

/** The top has room for a frame's title below the tools. */
export const FIT_VIEW_OPTIONS = { maxZoom: 1, padding: { x: "40px", top: "88px", bottom: "56px" } } as const
const READABLE_ZOOM = 0.75

export function useCanvasContext(): CanvasContext {
  const [project, flow] = [useOpenProject(), useReactFlow()]
  return useMemo(() => ({ project, flow }), [project, flow])
}

export const cardHeightOfType = (type: string | undefined, children?: number) =>
  cardHeight(useWorkspace.getState().library.components.get(type ?? ""), children)

/** Every card, with the room that it takes now or will take once it is deployed. */
export function cardBoxes({ project }: CanvasContext): PlacedBox[] {
  const { instances, children } = project.store.getState()
  return useCanvasStore.getState().nodes.map(({ id, position, measured }) => {
    const deployed = cardHeightOfType(instances?.get(id)?.type, children.get(id)?.length)
    return { id, position, height: Math.max(measured?.height ?? 0, deployed) }
  })
}

/** Every card, frame and note. */
export const allBoxes = (context: CanvasContext) => [...cardBoxes(context), ...annotationBoxes()]

const stageRect = () => document.querySelector(".react-flow")?.getBoundingClientRect()

/** The width of the room for cards, by its height. */
export function stageAspect(): number | undefined {
  const stage = stageRect()
  return stage?.width && stage.height ? stage.width / stage.height : undefined
}

export const viewportCenter = ({ flow }: CanvasContext) =>
  flow.screenToFlowPosition({ x: innerWidth / 2, y: innerHeight / 2 })

/** Pans to these nodes if any is out of view, and zooms out if they need more room. */
export function bringIntoView(context: CanvasContext, ids: string[]) {
  const wanted = new Set(ids)
  const { x, y, width, height } = bounds(allBoxes(context).filter(({ id }) => wanted.has(id)))
  const stage = stageRect()
  if (!stage || !Number.isFinite(x)) return
  const topLeft = context.flow.flowToScreenPosition({ x, y })
  const bottomRight = context.flow.flowToScreenPosition({ x: x + width, y: y + height })
  if (
    topLeft.x >= stage.left &&
    topLeft.y >= stage.top &&
    bottomRight.x <= stage.right &&
    bottomRight.y <= stage.bottom
  )
    return
  const zoom = Math.min(context.flow.getZoom(), (0.85 * stage.width) / width, (0.85 * stage.height) / height)
  context.flow.setCenter(x + width / 2, y + height / 2, { zoom })
}

const cardElement = (id: string) =>
  document.querySelector<HTMLElement>(`.react-flow__node[data-id="${CSS.escape(id)}"]`)

const isSelected = (id: string) =>
  selectedCardIds().includes(id) || selectedAnnotations().some((node) => node.id === id)

/** A card that is new or was out of view takes a few frames to appear. The focus is not taken from a field or a dialog. */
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

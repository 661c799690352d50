import type { Component, Position } from "../../api/types"
import { isFrame } from "../../model/annotations"
import { applyEdit, type Edit, uniqueIdForType } from "../../model/blueprint"
import { CARD_WIDTH, COLUMN_GAP, type PlacedBox, roundPosition } from "../../model/geometry"
import { nearestFreePosition } from "../../model/layout"
import { bestMatchingPort, connectEdit, type Port } from "../../model/wires"
import { selectedCardIds, selectInstance } from "../../store/selection"
import { useWorkspace } from "../../store/workspace"
import { annotationBoxes } from "../annotations/nodes"
import { cardBoxes, cardHeightOfType } from "../boxes"
import { type CanvasContext, instancesOf, isIdTakenIn } from "../context"
import { bringIntoView, viewportCenter } from "../viewport"
import { focusCard } from "./navigate"

/** How far below a card's top its first port is. */
const FIRST_PORT_OFFSET = 68

/** The visible card that a new one is placed beside: the selected one, or else the last. */
function anchorCard({ flow }: CanvasContext, all: PlacedBox[]): PlacedBox | undefined {
  const inView = all.filter(({ position }) => {
    const { x, y } = flow.flowToScreenPosition(position)
    return x >= 0 && y >= 0 && x < innerWidth && y < innerHeight
  })
  const selected = new Set(selectedCardIds())
  return inView.findLast(({ id }) => selected.has(id)) ?? inView.at(-1)
}

/** Adds a card, wired to `start` if there is one. It goes to `at`, or beside that port's card, or beside the latest. */
export function addCard(context: CanvasContext, component: Component, start?: Port, at?: Position) {
  const { library } = useWorkspace.getState()
  const [instances, all] = [instancesOf(context), cardBoxes(context)]
  const id = uniqueIdForType(component.type, isIdTakenIn(context))
  const height = cardHeightOfType(component.type)
  const leftwards = start?.side === "inputs"
  const beside = (start ? all.find((box) => box.id === start.id) : anchorCard(context, all))?.position
  const centre = viewportCenter(context)
  let wanted = { x: centre.x - CARD_WIDTH / 2, y: centre.y - height / 2 }
  if (at) wanted = { x: at.x - (leftwards ? CARD_WIDTH : 0), y: at.y - FIRST_PORT_OFFSET }
  else if (beside) wanted = { x: beside.x + (leftwards ? -1 : 1) * (CARD_WIDTH + COLUMN_GAP), y: beside.y }
  // The id `key-2` gets the name "Key 2".
  const name = component.title + id.slice(uniqueIdForType(component.type, () => false).length).replace("-", " ")
  const notes = annotationBoxes().filter((box) => !isFrame(box))
  const fields = {
    type: component.type,
    name,
    position: roundPosition(nearestFreePosition(wanted, height, [...all, ...notes])),
  }
  const port = start && bestMatchingPort(library, instances, start, component)
  let wiring: Edit = {}
  if (start && port) {
    const [from, to] = leftwards ? [{ ...port, id }, start] : [start, { ...port, id }]
    wiring = connectEdit(library, applyEdit(instances, { [id]: fields }), from, to)
  }
  context.project.edit({ ...wiring, [id]: { ...fields, ...wiring[id] } })
  selectInstance(id)
  // A drop is in view already. The inspector pans just enough if it covers the card.
  if (!at) bringIntoView(context, [id])
  focusCard(id)
}

import { Document, visit } from "yaml"
import { api, messageOf } from "../../api/client"
import type { Component, Instance, Position } from "../../api/types"
import { applyEdit, type Edit, type Instances, uniqueIdForType } from "../../model/blueprint"
import { cloneInstances, serializeInstance } from "../../model/clone"
import { ANNOTATION_SECTIONS, type AnnotationSection, annotationNodeId, isFrame } from "../../model/frames"
import { bounds, CARD_WIDTH, COLUMN_GAP, type PlacedBox, roundPosition } from "../../model/geometry"
import { groupBy } from "../../model/groupBy"
import { nearestFreePosition, placeGroup } from "../../model/layout"
import { bestMatchingPort, connectEdit, type Port, removeEdit, type Wire, wiresInto } from "../../model/wires"
import { selectedCardIds, selectInstance, selectNodes, useCanvasStore } from "../../store/canvas"
import { type EditExtras, randomId } from "../../store/editor"
import type { Project } from "../../store/project"
import { notifyBriefly } from "../../store/toasts"
import { useWorkspace } from "../../store/workspace"
import { annotationBox, annotationBoxes, buildAnnotationNode, selectedAnnotations } from "../annotations/nodes"
import { openDialog } from "../dialogs/store"
import { type AnnotationEntry, newAnnotationId, selectedAnnotationEntries } from "./annotate"
import { patchesBySection } from "./arrange"
import {
  allBoxes,
  bringIntoView,
  type CanvasContext,
  cardBoxes,
  cardHeightOfType,
  focusCard,
  viewportCenter,
} from "./navigate"

/** How far below a card's top its first port is. */
const FIRST_PORT_OFFSET = 68

export const instancesOf = ({ project }: CanvasContext): Instances => project.store.getState().instances ?? new Map()

/** An orphan's id is taken too: a new card under it would take over what is deployed. */
export const isIdTakenIn = (context: CanvasContext) => (id: string) =>
  instancesOf(context).has(id) || context.project.store.getState().states.has(id)

/** The selected instances, each at the place where it is drawn. Orphans are left out. */
export function selectedInstances(context: CanvasContext): (Instance & { position: Position })[] {
  return useCanvasStore.getState().nodes.flatMap(({ id, selected, position }) => {
    const instance = selected && instancesOf(context).get(id)
    return instance ? { ...instance, position } : []
  })
}

/** The selected card, or else the last, among those in view. */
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
  // The second of a kind has the number of its id in its name too.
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

const entryBox = ({ section, id, annotation }: AnnotationEntry) =>
  annotationBox(buildAnnotationNode(section, id, annotation))

function addCopies(
  context: CanvasContext,
  originals: Instance[],
  entries: AnnotationEntry[],
  corner: Position,
  cut?: string,
) {
  const fresh = entries.map((one) => ({ ...one, id: newAnnotationId(one.section) }))
  const group = [
    ...originals.map(({ id, type, position }) => ({
      id,
      height: cardHeightOfType(type),
      position: position ?? undefined,
    })),
    ...fresh.map((one) => ({ ...entryBox(one), position: one.annotation.position ?? undefined })),
  ]
  // A copy may land in a frame, but a copied frame must not take in what it did not hold.
  const others = allBoxes(context).filter((box) => !isFrame(box) || group.some(isFrame))
  const places = placeGroup(group, originals.flatMap(wiresInto), corner, others)
  const change = cloneInstances(originals, places, instancesOf(context), cut ? () => false : isIdTakenIn(context))
  const annotations: Record<AnnotationSection, Edit> = { frames: {}, notes: {} }
  for (const { section, id, annotation } of fresh) {
    annotations[section][id] = { ...annotation, position: places.get(annotationNodeId(section, id)) }
  }
  const ids = [...Object.keys(change), ...fresh.map(({ section, id }) => annotationNodeId(section, id))]
  context.project.edit(change, { ...annotations, added: cut ? "restored" : "pasted", cut })
  selectNodes(ids)
  bringIntoView(context, ids)
  if (ids[0]) focusCard(ids[0])
}

export function duplicateSelection(context: CanvasContext) {
  const [originals, entries] = [selectedInstances(context), selectedAnnotationEntries(context)]
  const corner = bounds([...originals.map((instance) => ({ ...instance, height: 0 })), ...entries.map(entryBox)])
  addCopies(context, originals, entries, corner)
}

function toBlueprintYaml(instances: Instance[], entries: AnnotationEntry[]): string {
  const sections = [...groupBy(entries, ({ section }) => section)].map(
    ([section, members]) => [section, new Map(members.map((one) => [one.id, one.annotation]))] as const,
  )
  const blueprint = {
    version: 1,
    instances: new Map(instances.map((instance) => [instance.id, serializeInstance(instance)])),
    ...Object.fromEntries(sections),
  }
  const document = new Document(blueprint, { aliasDuplicateObjects: false })
  visit(document, {
    Map(_, map) {
      map.flow = map.has("instanceId") || (map.has("x") && map.has("y"))
    },
  })
  return document.toString({ lineWidth: 0, flowCollectionPadding: false })
}

/** A key press brings its clipboard along. A button has to ask for it, which a page may do only on HTTPS or localhost. */
export async function copySelection(
  context: CanvasContext,
  clipboard?: DataTransfer | null,
  heading = "",
): Promise<boolean> {
  const text = heading + toBlueprintYaml(selectedInstances(context), selectedAnnotationEntries(context))
  try {
    if (clipboard) clipboard.setData("text/plain", text)
    else await navigator.clipboard.writeText(text)
    return true
  } catch {
    notifyBriefly("The browser keeps the clipboard from this page. Copy with the keyboard.")
    return false
  }
}

/** With the cut's name after it, it tells a paste that the cards are this project's own, in another tab or after a reload too. */
const cutHeader = ({ project }: CanvasContext) => `# Cut from the project ${project.name}: `

export async function cutSelection(context: CanvasContext, clipboard?: DataTransfer | null) {
  const name = randomId()
  if (await copySelection(context, clipboard, `${cutHeader(context)}${name}\n`)) removeSelected(context, name)
}

export async function pasteClipboard(context: CanvasContext, clipboard?: DataTransfer | null) {
  try {
    const text = clipboard?.getData("text/plain") ?? (await navigator.clipboard.readText())
    const [instances, annotations] = await Promise.all([api.parse(text), api.parseAnnotations(text)])
    const originals = Object.values(instances)
    const entries = ANNOTATION_SECTIONS.flatMap((section) =>
      Object.entries(annotations[section]).map(([id, annotation]) => ({ section, id, annotation })),
    )
    if (originals.length + entries.length === 0)
      return notifyBriefly("Nothing was pasted: the clipboard holds no instances.")
    const { x, y } = viewportCenter(context)
    const comesBack = text.startsWith(cutHeader(context)) && !originals.some(({ id }) => instancesOf(context).has(id))
    const cut = comesBack ? text.slice(cutHeader(context).length).split(/\s/, 1)[0] : undefined
    addCopies(context, originals, entries, { x: x - CARD_WIDTH, y: y - CARD_WIDTH / 2 }, cut)
  } catch (error) {
    notifyBriefly(`Nothing was pasted: ${messageOf(error)}`)
  }
}

/** Asks first if a card is protected. */
export function removeCards({ store, edit }: Project, ids: string[], wires: Wire[] = [], extras: EditExtras = {}) {
  const { instances, states } = store.getState()
  const protectedIds = new Set(
    [...states.values()].filter((state) => state.protected).map(({ key }) => key.split(".")[0]),
  )
  const names = ids.flatMap((id) => {
    const instance = instances?.get(id)
    return instance && (instance.protect || protectedIds.has(id)) ? instance.name : []
  })
  const removeNow = () => edit(removeEdit(store.getState().instances ?? new Map(), ids, wires), extras)
  if (names.length > 0) openDialog({ kind: "protected", names, remove: removeNow })
  else removeNow()
}

export function removeSelected(context: CanvasContext, cut?: string) {
  const wires = useCanvasStore.getState().edges.flatMap(({ selected, data }) => (selected && data ? data.wire : []))
  const ids = selectedInstances(context).map(({ id }) => id)
  const { frames, notes } = patchesBySection(
    context,
    selectedAnnotations().map(({ id }) => [id, null]),
  )
  removeCards(context.project, ids, wires, { frames, notes, cut })
}

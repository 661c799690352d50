import { Document, visit } from "yaml"
import { api, messageOf } from "../api/client"
import type { Component, Instance, Position } from "../api/types"
import { applyEdit, type Edit, freeId, type Instances } from "../model/blueprint"
import { copies, written } from "../model/copies"
import { isFrame, nodeId, SECTIONS, type Section } from "../model/frames"
import { groupBy } from "../model/group"
import { bounds, CARD_WIDTH, COLUMN_GAP, freeSpot, type Placed, rounded, settle } from "../model/layout"
import { connect, offeredPort, type Port, remove, type Wire, wiresInto } from "../model/wires"
import { select, selectCards, selectedIds, useBoard } from "../store/board"
import { type More, randomId } from "../store/edits"
import { hint } from "../store/notices"
import type { Project } from "../store/project"
import { useWorkspace } from "../store/workspace"
import { chosenAnnotations, type Loose, newId } from "./annotating"
import { annotationBox, annotationBoxes, drawAnnotation, selectedAnnotations } from "./annotations"
import { allBoxes, boxes, bringIntoView, type Desk, focusCard, heightOf, middle } from "./desk"
import { bySection } from "./moving"
import { showPicker } from "./pickers"

/** How far below a card's top its first port is. */
const FIRST_PORT = 68

export const instancesOf = ({ project }: Desk): Instances => project.store.getState().instances ?? new Map()

/** An orphan's id is taken too: a new card under it would take over what is deployed. */
export const takenIn = (desk: Desk) => (id: string) =>
  instancesOf(desk).has(id) || desk.project.store.getState().states.has(id)

/** The selected instances, each at the place where it is drawn. Orphans are left out. */
export function chosen(desk: Desk): (Instance & { position: Position })[] {
  return useBoard.getState().nodes.flatMap(({ id, selected, position }) => {
    const instance = selected && instancesOf(desk).get(id)
    return instance ? { ...instance, position } : []
  })
}

/** The selected card, or else the last, among those in view. */
function latest({ flow }: Desk, all: Placed[]): Placed | undefined {
  const inView = all.filter(({ position }) => {
    const { x, y } = flow.flowToScreenPosition(position)
    return x >= 0 && y >= 0 && x < innerWidth && y < innerHeight
  })
  const selected = new Set(selectedIds())
  return inView.findLast(({ id }) => selected.has(id)) ?? inView.at(-1)
}

/** Adds a card, wired to `start` if there is one. It goes to `at`, or beside that port's card, or beside the latest. */
export function add(desk: Desk, component: Component, start?: Port, at?: Position) {
  const { library } = useWorkspace.getState()
  const [instances, all] = [instancesOf(desk), boxes(desk)]
  const id = freeId(component.type, takenIn(desk))
  const height = heightOf(component.type)
  const leftwards = start?.side === "inputs"
  const beside = (start ? all.find((box) => box.id === start.id) : latest(desk, all))?.position
  const centre = middle(desk)
  let wanted = { x: centre.x - CARD_WIDTH / 2, y: centre.y - height / 2 }
  if (at) wanted = { x: at.x - (leftwards ? CARD_WIDTH : 0), y: at.y - FIRST_PORT }
  else if (beside) wanted = { x: beside.x + (leftwards ? -1 : 1) * (CARD_WIDTH + COLUMN_GAP), y: beside.y }
  // The second of a kind has the number of its id in its name too.
  const name = component.title + id.slice(freeId(component.type, () => false).length).replace("-", " ")
  const notes = annotationBoxes().filter((box) => !isFrame(box))
  const fields = { type: component.type, name, position: rounded(freeSpot(wanted, height, [...all, ...notes])) }
  const port = start && offeredPort(library, instances, start, component)
  let wiring: Edit = {}
  if (start && port) {
    const [from, to] = leftwards ? [{ ...port, id }, start] : [start, { ...port, id }]
    wiring = connect(library, applyEdit(instances, { [id]: fields }), from, to)
  }
  desk.project.edit({ ...wiring, [id]: { ...fields, ...wiring[id] } })
  select(id)
  // A drop is in view already. The inspector pans just enough if it covers the card.
  if (!at) bringIntoView(desk, [id])
  focusCard(id)
}

const looseBox = ({ section, id, written }: Loose) => annotationBox(drawAnnotation(section, id, written))

function addCopies(desk: Desk, originals: Instance[], loose: Loose[], corner: Position, cut?: string) {
  const fresh = loose.map((one) => ({ ...one, id: newId(one.section) }))
  const group = [
    ...originals.map(({ id, type, position }) => ({ id, height: heightOf(type), position: position ?? undefined })),
    ...fresh.map((one) => ({ ...looseBox(one), position: one.written.position ?? undefined })),
  ]
  // A copy may land in a frame, but a copied frame must not take in what it did not hold.
  const others = allBoxes(desk).filter((box) => !isFrame(box) || group.some(isFrame))
  const places = settle(group, originals.flatMap(wiresInto), corner, others)
  const change = copies(originals, places, instancesOf(desk), cut ? () => false : takenIn(desk))
  const annotations: Record<Section, Edit> = { frames: {}, notes: {} }
  for (const { section, id, written } of fresh) {
    annotations[section][id] = { ...written, position: places.get(nodeId(section, id)) }
  }
  const ids = [...Object.keys(change), ...fresh.map(({ section, id }) => nodeId(section, id))]
  desk.project.edit(change, { ...annotations, added: cut ? "restored" : "pasted", cut })
  selectCards(ids)
  bringIntoView(desk, ids)
  if (ids[0]) focusCard(ids[0])
}

export function duplicate(desk: Desk) {
  const [originals, loose] = [chosen(desk), chosenAnnotations(desk)]
  const corner = bounds([...originals.map((instance) => ({ ...instance, height: 0 })), ...loose.map(looseBox)])
  addCopies(desk, originals, loose, corner)
}

function asBlueprint(instances: Instance[], loose: Loose[]): string {
  const sections = [...groupBy(loose, ({ section }) => section)].map(
    ([section, members]) => [section, new Map(members.map((one) => [one.id, one.written]))] as const,
  )
  const blueprint = {
    version: 1,
    instances: new Map(instances.map((instance) => [instance.id, written(instance)])),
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
export async function copy(desk: Desk, clipboard?: DataTransfer | null, heading = ""): Promise<boolean> {
  const text = heading + asBlueprint(chosen(desk), chosenAnnotations(desk))
  try {
    if (clipboard) clipboard.setData("text/plain", text)
    else await navigator.clipboard.writeText(text)
    return true
  } catch {
    hint("The browser keeps the clipboard from this page. Copy with the keyboard.")
    return false
  }
}

/** With the cut's name after it, it tells a paste that the cards are this project's own, in another tab or after a reload too. */
const cutMark = ({ project }: Desk) => `# Cut from the project ${project.name}: `

export async function cut(desk: Desk, clipboard?: DataTransfer | null) {
  const name = randomId()
  if (await copy(desk, clipboard, `${cutMark(desk)}${name}\n`)) removeSelected(desk, name)
}

export async function paste(desk: Desk, clipboard?: DataTransfer | null) {
  try {
    const text = clipboard?.getData("text/plain") ?? (await navigator.clipboard.readText())
    const [instances, annotations] = await Promise.all([api.parse(text), api.parseAnnotations(text)])
    const originals = Object.values(instances)
    const loose = SECTIONS.flatMap((section) =>
      Object.entries(annotations[section]).map(([id, written]) => ({ section, id, written })),
    )
    if (originals.length + loose.length === 0) return hint("Nothing was pasted: the clipboard holds no instances.")
    const { x, y } = middle(desk)
    const comesBack = text.startsWith(cutMark(desk)) && !originals.some(({ id }) => instancesOf(desk).has(id))
    const cut = comesBack ? text.slice(cutMark(desk).length).split(/\s/, 1)[0] : undefined
    addCopies(desk, originals, loose, { x: x - CARD_WIDTH, y: y - CARD_WIDTH / 2 }, cut)
  } catch (error) {
    hint(`Nothing was pasted: ${messageOf(error)}`)
  }
}

/** Asks first if a card is protected. */
export function removeCards({ store, edit }: Project, ids: string[], wires: Wire[] = [], more: More = {}) {
  const { instances, states } = store.getState()
  const guarded = new Set([...states.values()].filter((state) => state.protected).map(({ key }) => key.split(".")[0]))
  const names = ids.flatMap((id) => {
    const instance = instances?.get(id)
    return instance && (instance.protect || guarded.has(id)) ? instance.name : []
  })
  const removeNow = () => edit(remove(store.getState().instances ?? new Map(), ids, wires), more)
  if (names.length > 0) showPicker({ kind: "protected", names, remove: removeNow })
  else removeNow()
}

export function removeSelected(desk: Desk, cut?: string) {
  const wires = useBoard.getState().edges.flatMap(({ selected, data }) => (selected && data ? data.wire : []))
  const ids = chosen(desk).map(({ id }) => id)
  const { frames, notes } = bySection(
    desk,
    selectedAnnotations().map(({ id }) => [id, null]),
  )
  removeCards(desk.project, ids, wires, { frames, notes, cut })
}

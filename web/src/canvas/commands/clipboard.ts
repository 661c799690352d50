import { Document, visit } from "yaml"
import { api, messageOf } from "../../api/client"
import type { Instance, Position } from "../../api/types"
import { ANNOTATION_SECTIONS, type AnnotationSection, annotationNodeId, isFrame } from "../../model/annotations"
import type { Edit } from "../../model/blueprint"
import { cloneInstances, serializeInstance } from "../../model/clone"
import { bounds, CARD_WIDTH } from "../../model/geometry"
import { groupBy } from "../../model/groupBy"
import { placeGroup } from "../../model/layout"
import { wiresInto } from "../../model/wires"
import { randomId } from "../../store/editor"
import { selectNodes } from "../../store/selection"
import { notifyBriefly } from "../../store/toasts"
import { annotationBox, buildAnnotationNode } from "../annotations/nodes"
import { allBoxes, cardHeightOfType } from "../boxes"
import { type CanvasContext, instancesOf, isIdTakenIn, selectedInstances } from "../context"
import { bringIntoView, viewportCenter } from "../viewport"
import { type AnnotationEntry, newAnnotationId, selectedAnnotationEntries } from "./annotate"
import { focusCard } from "./navigate"
import { removeSelected } from "./remove"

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
  const cards = context.project.add(change, { ...annotations, added: cut ? "restored" : "pasted", cut })
  const ids = [...cards, ...fresh.map(({ section, id }) => annotationNodeId(section, id))]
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

/**
 * A keyboard copy passes its event's `clipboard`. A button needs `navigator.clipboard`, which exists only on HTTPS or
 * localhost.
 */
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

/**
 * The first line of cut YAML, followed by the cut's id. It tells a paste, also in another tab or after a reload, to
 * restore the cards rather than copy them.
 */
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
    // The server knows which cards of a cut have yet to come back. The others are copied.
    const header = cutHeader(context)
    const cut = text.startsWith(header) ? text.slice(header.length).split(/\s/, 1)[0] : undefined
    addCopies(context, originals, entries, { x: x - CARD_WIDTH, y: y - CARD_WIDTH / 2 }, cut)
  } catch (error) {
    notifyBriefly(`Nothing was pasted: ${messageOf(error)}`)
  }
}

import type { Position } from "../api/types"
import type { AnnotationSection } from "../model/annotations"
import type { Edit } from "../model/blueprint"
import { type PlacedBox, roundPosition, widthOf } from "../model/geometry"
import type { JsonObject } from "../model/json"
import { useCanvasStore } from "../store/canvas"
import type { CanvasContext } from "./context"

type Patches = Iterable<readonly [string, JsonObject | null]>

/** Groups merge patches, keyed by node id, into the blueprint's sections. Orphans are left out. */
export function patchesBySection(
  { project }: CanvasContext,
  patches: Patches,
): Record<AnnotationSection | "instances", Edit> {
  const edits: Record<AnnotationSection | "instances", [string, JsonObject | null][]> = {
    instances: [],
    frames: [],
    notes: [],
  }
  const annotations = new Map(useCanvasStore.getState().annotations.map(({ id, data }) => [id, data]))
  for (const [node, patch] of patches) {
    const { section, id } = annotations.get(node) ?? { section: "instances" as const, id: node }
    if (project.store.getState()[section]?.has(id)) edits[section].push([id, patch])
  }
  return {
    instances: Object.fromEntries(edits.instances),
    frames: Object.fromEntries(edits.frames),
    notes: Object.fromEntries(edits.notes),
  }
}

/** Makes one edit of cards, frames and notes. */
export function editNodes(context: CanvasContext, patches: Patches) {
  const { instances, ...annotations } = patchesBySection(context, patches)
  context.project.edit(instances, annotations)
}

export const positionPatch = ({ position }: { position: Position }) => ({ position: roundPosition(position) })

export const boundsPatch = (box: PlacedBox) => ({
  ...positionPatch(box),
  size: { width: Math.round(widthOf(box)), height: Math.round(box.height) },
})

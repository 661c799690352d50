import { idsByUid } from "../../model/renameInstance"
import { removeEdit, type Wire } from "../../model/wires"
import { useCanvasStore } from "../../store/canvas"
import type { EditExtras } from "../../store/editor"
import { expectEdit } from "../../store/impact"
import type { Project } from "../../store/project"
import { selectedCardIds } from "../../store/selection"
import { selectedAnnotations } from "../annotations/nodes"
import { type CanvasContext, selectedInstances } from "../context"
import { openDialog } from "../dialogs/store"
import { patchesBySection } from "../editNodes"

/** Removes cards and wires, after a confirmation if any of the cards is protected. */
export function removeCards({ store, edit }: Project, ids: string[], wires: Wire[] = [], extras: EditExtras = {}) {
  const { instances, states, uids } = store.getState()
  const protectedIds = new Set(
    [...states.values()].filter((state) => state.protected).map(({ key }) => key.split(".")[0]),
  )
  const names = ids.flatMap((id) => {
    const instance = instances?.get(id)
    return instance && (instance.protect || protectedIds.has(id)) ? instance.name : []
  })
  function removeNow() {
    // Ids may change hands while the confirmation is open.
    const now = store.getState()
    const current = idsByUid(now.uids)
    const follow = (id: string) => current.get(uids.get(id) ?? "") ?? []
    const cut = wires.flatMap((wire) => {
      const [source, target] = [wire.source, wire.target].flatMap(follow)
      return source && target ? { ...wire, source, target } : []
    })
    edit(removeEdit(now.instances ?? new Map(), ids.flatMap(follow), cut), extras)
  }
  if (names.length > 0) openDialog({ kind: "protected", names, remove: removeNow })
  else removeNow()
}

const selectedWires = () =>
  useCanvasStore.getState().edges.flatMap(({ selected, data }) => (selected && data ? data.wire : []))

/** Takes the removal of whatever is selected for the expected edit, until the returned function is called. */
export function expectRemovals({ store }: Project): () => void {
  return useCanvasStore.subscribe(({ nodes, edges }, before) => {
    if (nodes === before.nodes && edges === before.edges) return
    const instances = store.getState().instances ?? new Map()
    const ids = selectedCardIds().filter((id) => instances.has(id))
    expectEdit(removeEdit(instances, ids, selectedWires()))
  })
}

export function removeSelected(context: CanvasContext, cut?: string) {
  const wires = selectedWires()
  const ids = selectedInstances(context).map(({ id }) => id)
  const { frames, notes } = patchesBySection(
    context,
    selectedAnnotations().map(({ id }) => [id, null]),
  )
  removeCards(context.project, ids, wires, { frames, notes, cut })
}

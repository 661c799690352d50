import { useEffect } from "react"
import { create } from "zustand"
import { api } from "../api/client"
import type { Instance, Position } from "../api/types"
import { getOwn, jsonEqual } from "../model/json"
import { renamesBetween } from "../model/renameInstance"
import { lastPositions, useCanvasStore } from "./canvas"
import { type ProjectData, useOpenProject, useProject } from "./project"
import { notifyError } from "./toasts"
import { useWorkspace } from "./workspace"

type OrphanRecords = Awaited<ReturnType<typeof api.orphans>>

const SAVE_DEBOUNCE_MS = 100

const useOrphanStore = create<{ records: OrphanRecords }>(() => ({ records: {} }))

/** What an orphan was when it was removed, or else at its last update. */
export const useOrphan = (id: string) => useOrphanStore(({ records }) => getOwn(records, id))

// Orphans' positions go in localStorage: the server has them only as of the last update, and none for an auto-placed
// card.
const storageKey = (id: string) => `wirebay.orphan/${useWorkspace.getState().route}/${id}`

/** Where this browser last saw an orphan. */
function savedOrphanPosition(id: string): Position | undefined {
  try {
    const { x, y } = JSON.parse(localStorage.getItem(storageKey(id)) ?? "{}")
    return Number.isFinite(x) && Number.isFinite(y) ? { x, y } : undefined
  } catch {
    return undefined
  }
}

/** Where to draw an orphan first. Its record may have arrived before the canvas has any node. */
export const knownOrphanPosition = (id: string) =>
  savedOrphanPosition(id) ?? getOwn(useOrphanStore.getState().records, id)?.instance.position ?? undefined

function savePosition(id: string, position: Position | undefined) {
  try {
    if (position) localStorage.setItem(storageKey(id), JSON.stringify(position))
    else localStorage.removeItem(storageKey(id))
  } catch {
    // Without storage, the server's position has to do.
  }
}

/** The cards that this page has seen in the blueprint. As orphans, they keep their position on the canvas. */
const seen = new Set<string>()

/** Where an orphan belongs, if that is not where it was first drawn. */
function recordedPosition(id: string, card: Instance): Position | undefined {
  // A card that was renamed and then removed is deployed under its old id.
  const isNew = !getOwn(useOrphanStore.getState().records, id)
  const left = isNew && card.id !== id ? lastPositions.get(card.id) : undefined
  return left ?? (seen.has(id) || savedOrphanPosition(id) ? undefined : (card.position ?? undefined))
}

function applyRecords(records: OrphanRecords) {
  useCanvasStore.setState(({ nodes }) => ({
    nodes: nodes.map((node) => {
      const card = getOwn(records, node.id)?.instance
      const position = card && recordedPosition(node.id, card)
      return position ? { ...node, position, data: { ...node.data, laidOutAt: position } } : node
    }),
  }))
  useOrphanStore.setState({ records })
}

/** Keeps the orphans' names and places, for as long as the project is open. */
export function useSyncOrphans() {
  const { name, store } = useOpenProject()
  const ids = useProject(({ orphans }) => orphans.join(" "))

  useEffect(() => {
    function track({ instances, orphans, uids }: ProjectData, before?: ProjectData) {
      for (const id of renamesBetween(before?.uids ?? uids, uids).keys()) seen.delete(id)
      for (const id of instances?.keys() ?? []) seen.add(id)
      for (const id of before?.orphans ?? []) if (!orphans.includes(id)) savePosition(id, undefined)
    }
    seen.clear()
    track(store.getState())
    return store.subscribe((now, before) => {
      if (now.instances !== before.instances || now.orphans !== before.orphans) track(now, before)
    })
  }, [store])

  useEffect(() => {
    if (!ids) return useOrphanStore.setState({ records: {} })
    const orphans = new Set(ids.split(" "))
    const kept = new Map<string, Position>()
    function savePositions() {
      const { records } = useOrphanStore.getState()
      for (const { id, position, dragging } of useCanvasStore.getState().nodes) {
        if (!orphans.has(id) || dragging || !(seen.has(id) || getOwn(records, id)) || jsonEqual(kept.get(id), position))
          continue
        kept.set(id, position)
        savePosition(id, position)
      }
    }
    let wanted = true
    api.orphans(name).then((records) => wanted && applyRecords(records), notifyError)
    savePositions()
    // Debounced: a drag changes the canvas store on every frame, and only its end matters.
    let timer: ReturnType<typeof setTimeout> | undefined
    const stop = useCanvasStore.subscribe(() => {
      clearTimeout(timer)
      timer = setTimeout(savePositions, SAVE_DEBOUNCE_MS)
    })
    addEventListener("pagehide", savePositions)
    return () => {
      wanted = false
      stop()
      clearTimeout(timer)
      removeEventListener("pagehide", savePositions)
    }
  }, [name, ids])
}

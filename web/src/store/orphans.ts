import { useEffect } from "react"
import { create } from "zustand"
import { api } from "../api/client"
import type { Position } from "../api/types"
import { own, same } from "../model/json"
import { useBoard } from "./board"
import { report } from "./notices"
import { useOpenProject, useProject } from "./project"
import { useWorkspace } from "./workspace"

type Records = Awaited<ReturnType<typeof api.orphans>>

const REST_MS = 100

const useRecords = create<{ records: Records }>(() => ({ records: {} }))

/** What an orphan was when it was removed, or else at its last update. */
export const useOrphan = (id: string) => useRecords(({ records }) => own(records, id))

// The server knows a position only as of the last update, and none for a card that was laid out.
const slot = (id: string) => `wirebay.orphan/${useWorkspace.getState().route}/${id}`

/** Where this browser last saw an orphan. */
export function orphanSpot(id: string): Position | undefined {
  try {
    const { x, y } = JSON.parse(localStorage.getItem(slot(id)) ?? "{}")
    return Number.isFinite(x) && Number.isFinite(y) ? { x, y } : undefined
  } catch {
    return undefined
  }
}

function keepSpot(id: string, position: Position | undefined) {
  try {
    if (position) localStorage.setItem(slot(id), JSON.stringify(position))
    else localStorage.removeItem(slot(id))
  } catch {
    // Without storage, the server's position has to do.
  }
}

/** The cards that this page has seen in the blueprint: their orphans already stand where they stood. */
const seen = new Set<string>()

function place(records: Records) {
  useBoard.setState(({ nodes }) => ({
    nodes: nodes.map((node) => {
      const position = own(records, node.id)?.instance.position
      return position && !seen.has(node.id) && !orphanSpot(node.id) ? { ...node, position } : node
    }),
  }))
  useRecords.setState({ records })
}

/** Keeps the orphans' names and places, for as long as the project is open. */
export function useOrphans() {
  const { name, store } = useOpenProject()
  const ids = useProject(({ orphans }) => orphans.join(" "))

  useEffect(() => {
    function note({ instances, orphans }: ReturnType<typeof store.getState>, before?: { orphans: string[] }) {
      for (const id of instances?.keys() ?? []) seen.add(id)
      for (const id of before?.orphans ?? []) if (!orphans.includes(id)) keepSpot(id, undefined)
    }
    seen.clear()
    note(store.getState())
    return store.subscribe((now, before) => {
      if (now.instances !== before.instances || now.orphans !== before.orphans) note(now, before)
    })
  }, [store])

  useEffect(() => {
    if (!ids) return useRecords.setState({ records: {} })
    const orphans = new Set(ids.split(" "))
    const kept = new Map<string, Position>()
    function keepSpots() {
      const { records } = useRecords.getState()
      for (const { id, position, dragging } of useBoard.getState().nodes) {
        if (!orphans.has(id) || dragging || !(seen.has(id) || own(records, id)) || same(kept.get(id), position))
          continue
        kept.set(id, position)
        keepSpot(id, position)
      }
    }
    let wanted = true
    api.orphans(name).then((records) => wanted && place(records), report)
    keepSpots()
    // A drag changes the board on every frame, and only where it ends matters.
    let timer: ReturnType<typeof setTimeout> | undefined
    const stop = useBoard.subscribe(() => {
      clearTimeout(timer)
      timer = setTimeout(keepSpots, REST_MS)
    })
    addEventListener("pagehide", keepSpots)
    return () => {
      wanted = false
      stop()
      clearTimeout(timer)
      removeEventListener("pagehide", keepSpots)
    }
  }, [name, ids])
}

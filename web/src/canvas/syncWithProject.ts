import { renamesBetween } from "../model/renameInstance"
import { lastPositions, renameCards, resetCanvasStore, useCanvasStore } from "../store/canvas"
import { loadFullComponents } from "../store/library"
import { knownOrphanPosition } from "../store/orphans"
import type { Project } from "../store/project"
import { useWorkspace } from "../store/workspace"
import { buildAnnotationNodes, noteBoxes } from "./annotations/nodes"
import { buildEdges, buildNodes } from "./buildGraph"
import { buildRemoteNodes } from "./remote/nodes"
import { stageAspect } from "./viewport"

/**
 * Rebuilds the nodes and edges when the graph changes. A status change rebuilds nothing: each card subscribes to its
 * own.
 */
export function syncWithProject({ store }: Project): () => void {
  let drawnUids = store.getState().uids
  let drawn: unknown[] = []
  function redraw() {
    const { instances, children, orphans, frames, notes, uids } = store.getState()
    const { library } = useWorkspace.getState()
    const sources = [instances, children, orphans, library, frames, notes, uids]
    if (!instances || sources.every((source, index) => source === drawn[index])) return
    drawn = sources
    renameCards(renamesBetween(drawnUids, uids))
    drawnUids = uids
    loadFullComponents([...instances.values()].map(({ type }) => type))
    for (const { id, position } of useCanvasStore.getState().nodes) lastPositions.set(id, position)
    const input = {
      instances,
      children,
      orphans,
      library,
      lastSeen: lastPositions,
      savedOrphanPosition: knownOrphanPosition,
      aspect: stageAspect,
      hasRemotes: true,
    }
    useCanvasStore.setState((canvas) => {
      const nodes = buildNodes(canvas.nodes, { ...input, obstacles: noteBoxes(notes) })
      const annotations = buildAnnotationNodes(canvas.annotations, { frames, notes }, nodes)
      const editingText = annotations.find(({ id }) => id === canvas.editingText)?.id
      const remotes = buildRemoteNodes(canvas.remotes, instances, nodes, noteBoxes(notes))
      return { nodes, edges: buildEdges(canvas.edges, input), annotations, remotes, editingText }
    })
  }
  redraw()
  const cleanups = [store.subscribe(redraw), useWorkspace.subscribe(redraw), resetCanvasStore]
  return () => {
    for (const stop of cleanups) stop()
  }
}

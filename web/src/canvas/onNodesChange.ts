import type { Node, ReactFlowProps } from "@xyflow/react"
import type { Position } from "../api/types"
import { isFrame } from "../model/annotations"
import { withContents } from "../model/frames"
import { type AnnotationNode, type RemoteNode, useCanvasStore } from "../store/canvas"
import { annotationBox, withSize } from "./annotations/nodes"
import { allBoxes } from "./boxes"
import type { CanvasContext } from "./context"
import { boundsPatch, editNodes, positionPatch } from "./editNodes"

/** The nodes that move with the dragged frames, as offsets from one frame. Computed once, when the drag starts. */
type FrameContents = { frame: string; offsets: Map<string, Position> }

function frameContents(context: CanvasContext, dragged: Set<string>, frame: string): FrameContents {
  const boxes = withContents(dragged, allBoxes(context))
  const { x, y } = boxes.find(({ id }) => id === frame)?.position ?? { x: 0, y: 0 }
  const carried = boxes.filter(({ id }) => !dragged.has(id))
  return { frame, offsets: new Map(carried.map(({ id, position: at }) => [id, { x: at.x - x, y: at.y - y }])) }
}

/** Applies drags and resizes to the canvas store, and makes one edit when each ends. */
export function createOnNodesChange(context: CanvasContext): NonNullable<ReactFlowProps["onNodesChange"]> {
  let contents: FrameContents | undefined
  return (changes) => {
    const resize = changes.getByType("dimensions").find(({ resizing }) => resizing !== undefined)
    // A resize from the top or the left moves its frame, and nothing in it.
    const moves = resize ? [] : changes.getByType("position")
    const frame = moves.find(isFrame)
    if (frame && contents?.frame !== frame.id)
      contents = frameContents(context, new Set(moves.map(({ id }) => id)), frame.id)

    function moveWithFrame<T extends Node>(node: T): T {
      const offset = contents?.offsets.get(node.id)
      if (!offset || !frame?.position) return node
      const position = { x: frame.position.x + offset.x, y: frame.position.y + offset.y }
      return { ...node, position, dragging: frame.dragging }
    }
    useCanvasStore.setState(({ nodes, annotations, remotes }) => ({
      remotes: remotes.length > 0 ? (changes.applyTo(remotes) as RemoteNode[]) : remotes,
      nodes: frame ? changes.applyTo(nodes).map(moveWithFrame) : changes.applyTo(nodes),
      annotations: (changes.applyTo(annotations) as AnnotationNode[]).map((node, index) => {
        if (node.id !== resize?.id || !resize.dimensions) return moveWithFrame(node)
        return withSize({ ...node, measured: annotations[index]?.measured }, resize.dimensions)
      }),
    }))

    const resized =
      resize && !resize.resizing && useCanvasStore.getState().annotations.find(({ id }) => id === resize.id)
    if (resized) editNodes(context, [[resized.id, boundsPatch({ ...annotationBox(resized), ...resized.data.size })]])
    if (moves.length === 0 || moves.some(({ dragging }) => dragging)) return
    const ids = new Set([...moves.map(({ id }) => id), ...((frame && contents?.offsets.keys()) ?? [])])
    contents = undefined
    const { nodes, annotations } = useCanvasStore.getState()
    const dropped = [...nodes, ...annotations].filter(({ id }) => ids.has(id))
    editNodes(
      context,
      dropped.map((node) => [node.id, positionPatch(node)]),
    )
  }
}

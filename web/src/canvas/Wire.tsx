import { BaseEdge, type ConnectionLineComponentProps, type EdgeProps, getBezierPath } from "@xyflow/react"
import { memo } from "react"
import { isRemote } from "../model/wires"
import { useCanvasStore, type WireEdge } from "../store/canvas"
import { useWireHighlight } from "../store/highlight"
import { useProject } from "../store/project"
import { tintStyle } from "../ui/tint"
import { portOfHandle } from "./cards/handles"

/** A wire is faint until its source is created, and animated while its target updates. */
export const WireLine = memo(function WireLine(props: EdgeProps<WireEdge>) {
  const { source, target, data } = props
  const activity = useProject(({ states }) => {
    if (states.get(target)?.status === "updating") return "flowing"
    // The state of a card in another project is not known here, but what it is wired to was created from it.
    return states.get(isRemote(source) ? target : source)?.status === "created" ? "live" : "dead"
  })
  const direction = useWireHighlight(source, target)
  const [path] = getBezierPath(props)
  return (
    <g className="wire" data-activity={activity} data-via={data?.wire.via} style={tintStyle(data?.color)}>
      {direction && <path className="wire-highlight" data-side={direction} d={path} />}
      <BaseEdge path={path} />
    </g>
  )
})

/** The wire that is being dragged. Over a port that refuses it, it shows why. */
export function ConnectionLine(props: ConnectionLineComponentProps) {
  const { fromX, fromY, toX, toY, fromPosition, toPosition, toHandle, fromNode } = props
  const end = toHandle && toHandle.nodeId !== fromNode.id ? portOfHandle(toHandle.nodeId, toHandle.id) : undefined
  const refusal = useCanvasStore(({ pendingConnection }) => end && pendingConnection?.refusal(end))
  const [path] = getBezierPath({
    sourceX: fromX,
    sourceY: fromY,
    sourcePosition: fromPosition,
    targetX: toX,
    targetY: toY,
    targetPosition: toPosition,
  })
  return (
    <g className="connection-line" data-refused={refusal !== undefined}>
      <path d={path} />
      {refusal && (
        <foreignObject x={toX - 140} y={toY + 14} width={280} height={96}>
          <p className="connection-line-refusal">{refusal}</p>
        </foreignObject>
      )}
    </g>
  )
}

import { BaseEdge, type ConnectionLineComponentProps, type EdgeProps, getBezierPath } from "@xyflow/react"
import { memo } from "react"
import { useBoard, type WireEdge } from "../store/board"
import { useWireSide } from "../store/lineage"
import { useProject } from "../store/project"
import { tint } from "../ui/tint"
import { portAt } from "./drawing"

/** A wire is faint until its source has a value to give, and flows while its target is taking it. */
export const WireLine = memo(function WireLine(props: EdgeProps<WireEdge>) {
  const { source, target, data } = props
  const current = useProject(({ states }) => {
    if (states.get(target)?.status === "updating") return "flowing"
    return states.get(source)?.status === "created" ? "live" : "dead"
  })
  const side = useWireSide(source, target)
  const [path] = getBezierPath(props)
  return (
    <g className="wire" data-current={current} data-via={data?.wire.via} style={tint(data?.color)}>
      {side && <path className="wire-lineage" data-side={side} d={path} />}
      <BaseEdge path={path} />
    </g>
  )
})

/** The wire under the pointer, with the reason if the port that it is over refuses it. */
export function DrawnWire(props: ConnectionLineComponentProps) {
  const { fromX, fromY, toX, toY, fromPosition, toPosition, toHandle, fromNode } = props
  const end = toHandle && toHandle.nodeId !== fromNode.id ? portAt(toHandle.nodeId, toHandle.id) : undefined
  const refusal = useBoard(({ wiring }) => end && wiring?.refusal(end))
  const [path] = getBezierPath({
    sourceX: fromX,
    sourceY: fromY,
    sourcePosition: fromPosition,
    targetX: toX,
    targetY: toY,
    targetPosition: toPosition,
  })
  return (
    <g className="drawn-wire" data-refused={refusal !== undefined}>
      <path d={path} />
      {refusal && (
        <foreignObject x={toX - 140} y={toY + 14} width={280} height={96}>
          <p className="drawn-wire-refusal">{refusal}</p>
        </foreignObject>
      )}
    </g>
  )
}

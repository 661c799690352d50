import { useUpdateNodeInternals } from "@xyflow/react"
import { useEffect, useRef } from "react"

/** React Flow measures handles again only when a node's size changes, and ports can move without that. */
export function useRemeasure(id: string, shape: string) {
  const remeasure = useUpdateNodeInternals()
  const measured = useRef(shape)
  useEffect(() => {
    if (measured.current !== shape) remeasure(id)
    measured.current = shape
  }, [shape, id, remeasure])
}

import type { Node, ReactFlowProps } from "@xyflow/react"
import { connectEdit, connectionValidator, isRemote } from "../model/wires"
import { useCanvasStore, type WireEdge } from "../store/canvas"
import { expectEdit } from "../store/impact"
import { sharedWith } from "../store/shared"
import { notifyBriefly } from "../store/toasts"
import { useWorkspace } from "../store/workspace"
import { portOfHandle } from "./cards/handles"
import type { CanvasContext } from "./context"
import { openDialog } from "./dialogs/store"
import { createOnNodesChange } from "./onNodesChange"

/** A drag that ends on the card where it began is also a click on that card, which would select it. */
function swallowClick() {
  const swallow = (event: Event) => event.stopPropagation()
  addEventListener("click", swallow, true)
  setTimeout(() => removeEventListener("click", swallow, true))
}

/** React Flow's event handlers, which turn drags and connections into edits. */
export function flowHandlers(context: CanvasContext): ReactFlowProps<Node, WireEdge> {
  const [{ store, edit }, flow] = [context.project, context.flow]
  const instances = () => store.getState().instances ?? new Map()
  const library = () => useWorkspace.getState().library
  return {
    onNodesChange: createOnNodesChange(context),
    onEdgesChange: (changes) => useCanvasStore.setState(({ edges }) => ({ edges: changes.applyTo(edges) })),
    onNodeClick: () => useCanvasStore.setState({ selectedChild: undefined }),
    onConnectStart(_, { nodeId, handleId }) {
      const start = portOfHandle(nodeId ?? "", handleId)
      useCanvasStore.setState({
        pendingConnection: start && {
          start,
          refusal: connectionValidator(library(), instances(), start, sharedWith(context.project)),
        },
      })
    },
    isValidConnection({ source, sourceHandle, target, targetHandle }) {
      const { pendingConnection } = useCanvasStore.getState()
      const [from, to] = [portOfHandle(source, sourceHandle), portOfHandle(target, targetHandle)]
      if (!pendingConnection || !from || !to) return false
      if (pendingConnection.refusal(pendingConnection.start.side === "outputs" ? to : from)) return false
      expectEdit(connectEdit(library(), instances(), from, to))
      return true
    },
    onConnect({ source, sourceHandle, target, targetHandle }) {
      const [from, to] = [portOfHandle(source, sourceHandle), portOfHandle(target, targetHandle)]
      if (from && to) edit(connectEdit(library(), instances(), from, to))
    },
    onConnectEnd(event, { isValid, toHandle, fromHandle }) {
      const moved = toHandle?.nodeId !== fromHandle?.nodeId || toHandle?.id !== fromHandle?.id
      const end = toHandle && moved && !isValid ? portOfHandle(toHandle.nodeId, toHandle.id) : undefined
      const why = end && useCanvasStore.getState().pendingConnection?.refusal(end)
      if (why) notifyBriefly(why)
      const start = useCanvasStore.getState().pendingConnection?.start
      const { clientX: x = 0, clientY: y = 0 } = ("changedTouches" in event ? event.changedTouches[0] : event) ?? {}
      if (start && !isRemote(start.id) && !toHandle && document.elementFromPoint(x, y)?.matches(".react-flow__pane")) {
        openDialog({ kind: "palette", start, at: flow.screenToFlowPosition({ x, y }) })
      }
      swallowClick()
      useCanvasStore.setState({ pendingConnection: undefined })
    },
  }
}

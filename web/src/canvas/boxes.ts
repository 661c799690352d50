import type { PlacedBox } from "../model/geometry"
import { useCanvasStore } from "../store/canvas"
import { useWorkspace } from "../store/workspace"
import { annotationBoxes } from "./annotations/nodes"
import { cardHeight } from "./cards/size"
import type { CanvasContext } from "./context"

export const cardHeightOfType = (type: string | undefined, children?: number) =>
  cardHeight(useWorkspace.getState().library.components.get(type ?? ""), children)

/** Every card, with the room that it takes now or will take once it is deployed. */
export function cardBoxes({ project }: CanvasContext): PlacedBox[] {
  const { instances, children } = project.store.getState()
  return useCanvasStore.getState().nodes.map(({ id, position, measured }) => {
    const deployed = cardHeightOfType(instances?.get(id)?.type, children.get(id)?.length)
    return { id, position, height: Math.max(measured?.height ?? 0, deployed) }
  })
}

/** Every card, frame and note. */
export const allBoxes = (context: CanvasContext) => [...cardBoxes(context), ...annotationBoxes()]

import { useViewportStore } from "@xyflow/react"
import { type PointerEvent, useEffect, useState } from "react"
import { bounds, type PlacedBox, widthOf } from "../model/geometry"
import { groupBy } from "../model/groupBy"
import { instanceStatus, type Tone } from "../model/status"
import { useCanvasStore } from "../store/canvas"
import { annotationBox } from "./annotations/nodes"
import { type CanvasContext, useCanvasContext } from "./context"

const [WIDTH, HEIGHT] = [176, 112]
const MARGIN = 8
const REDRAW_MS = 400
const UNMEASURED_HEIGHT = 160

type MinimapShapes = {
  scale: number
  left: number
  top: number
  shapes: [Tone, string][]
  annotations: { id: string; section: string; color: string; path: string }[]
}

/** Builds one SVG path for each tone, so that the DOM stays small with thousands of cards. */
function buildShapes({ project }: CanvasContext): MinimapShapes | undefined {
  const { states } = project.store.getState()
  const cards = useCanvasStore
    .getState()
    .nodes.map(({ id, position, measured }) => ({ id, position, height: measured?.height ?? UNMEASURED_HEIGHT }))
  const { annotations } = useCanvasStore.getState()
  if (cards.length + annotations.length < 2) return undefined
  const { x, y, width, height } = bounds([...cards, ...annotations.map(annotationBox)])
  const scale = Math.min((WIDTH - 2 * MARGIN) / width, (HEIGHT - 2 * MARGIN) / height, 0.12)
  const block = (box: PlacedBox) =>
    `M${box.position.x} ${box.position.y}h${widthOf(box)}v${box.height}h-${widthOf(box)}z`
  const byTone = groupBy(cards, ({ id }) => instanceStatus(states.get(id)).tone)
  return {
    scale,
    left: x + (width - WIDTH / scale) / 2,
    top: y + (height - HEIGHT / scale) / 2,
    shapes: [...byTone].map(([tone, members]) => [tone, members.map(block).join("")]),
    annotations: annotations.map((node) => ({ ...node.data, id: node.id, path: block(annotationBox(node)) })),
  }
}

function ViewportRect({ scale, left, top }: MinimapShapes) {
  const {
    transform: [x, y, zoom],
    width,
    height,
  } = useViewportStore((viewport) => viewport)
  const translate = `${(-x / zoom - left) * scale}px ${(-y / zoom - top) * scale}px`
  return (
    <div
      className="minimap-window"
      style={{ translate, width: (width / zoom) * scale, height: (height / zoom) * scale }}
    />
  )
}

/** The whole project, coloured by status. Redraws are throttled, and skipped during a drag. */
export function Minimap() {
  const context = useCanvasContext()
  const [drawn, setDrawn] = useState<MinimapShapes>()
  useEffect(() => {
    let timer: ReturnType<typeof setTimeout> | undefined
    function redraw() {
      timer = undefined
      const { nodes, annotations } = useCanvasStore.getState()
      if (![...nodes, ...annotations].some((node) => node.dragging)) setDrawn(buildShapes(context))
    }
    const scheduleRedraw = () => (timer ??= setTimeout(redraw, REDRAW_MS))
    scheduleRedraw()
    const cleanups = [
      useCanvasStore.subscribe(scheduleRedraw),
      context.project.store.subscribe(scheduleRedraw),
      () => clearTimeout(timer),
    ]
    return () => {
      for (const stop of cleanups) stop()
    }
  }, [context])
  if (!drawn) return null
  const { scale, left, top, shapes, annotations } = drawn

  function pan(event: PointerEvent<HTMLElement>) {
    if (event.buttons !== 1) return
    event.currentTarget.setPointerCapture(event.pointerId)
    const { x, y } = event.currentTarget.getBoundingClientRect()
    context.flow.setCenter(left + (event.clientX - x) / scale, top + (event.clientY - y) / scale, {
      zoom: context.flow.getZoom(),
    })
  }

  return (
    <div className="minimap floating" onPointerDown={pan} onPointerMove={pan}>
      <svg
        role="img"
        aria-label="Minimap"
        width={WIDTH}
        height={HEIGHT}
        viewBox={`${left} ${top} ${WIDTH / scale} ${HEIGHT / scale}`}
      >
        {annotations.map(({ id, section, color, path }) => (
          <path key={id} data-section={section} data-color={color} d={path} />
        ))}
        {shapes.map(([tone, path]) => (
          <path key={tone} data-tone={tone} d={path} />
        ))}
      </svg>
      <ViewportRect {...drawn} />
    </div>
  )
}

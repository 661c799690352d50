import { useViewportStore } from "@xyflow/react"
import { type PointerEvent, useEffect, useState } from "react"
import { bounds, type Placed, widthOf } from "../model/geometry"
import { groupBy } from "../model/group"
import { standing, type Tone } from "../model/status"
import { useBoard } from "../store/board"
import { annotationBox } from "./annotations"
import { type Desk, useDesk } from "./desk"

const [WIDTH, HEIGHT] = [176, 112]
const MARGIN = 8
const REDRAW_MS = 400
const UNMEASURED_HEIGHT = 160

type Picture = {
  scale: number
  left: number
  top: number
  shapes: [Tone, string][]
  annotations: { id: string; section: string; color: string; path: string }[]
}

/** One path for each status, whatever the number of cards. */
function picture({ project }: Desk): Picture | undefined {
  const { states } = project.store.getState()
  const cards = useBoard
    .getState()
    .nodes.map(({ id, position, measured }) => ({ id, position, height: measured?.height ?? UNMEASURED_HEIGHT }))
  const { annotations } = useBoard.getState()
  if (cards.length + annotations.length < 2) return undefined
  const { x, y, width, height } = bounds([...cards, ...annotations.map(annotationBox)])
  const scale = Math.min((WIDTH - 2 * MARGIN) / width, (HEIGHT - 2 * MARGIN) / height, 0.12)
  const block = (box: Placed) => `M${box.position.x} ${box.position.y}h${widthOf(box)}v${box.height}h-${widthOf(box)}z`
  const byTone = groupBy(cards, ({ id }) => standing(states.get(id)).tone)
  return {
    scale,
    left: x + (width - WIDTH / scale) / 2,
    top: y + (height - HEIGHT / scale) / 2,
    shapes: [...byTone].map(([tone, members]) => [tone, members.map(block).join("")]),
    annotations: annotations.map((node) => ({ ...node.data, id: node.id, path: block(annotationBox(node)) })),
  }
}

function Window({ scale, left, top }: Picture) {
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

/** The whole project, coloured by status. It follows changes a few times a second, and not during a drag. */
export function Minimap() {
  const desk = useDesk()
  const [drawn, setDrawn] = useState<Picture>()
  useEffect(() => {
    let timer: ReturnType<typeof setTimeout> | undefined
    function redraw() {
      timer = undefined
      const { nodes, annotations } = useBoard.getState()
      if (![...nodes, ...annotations].some((node) => node.dragging)) setDrawn(picture(desk))
    }
    const later = () => (timer ??= setTimeout(redraw, REDRAW_MS))
    later()
    const stops = [useBoard.subscribe(later), desk.project.store.subscribe(later), () => clearTimeout(timer)]
    return () => {
      for (const stop of stops) stop()
    }
  }, [desk])
  if (!drawn) return null
  const { scale, left, top, shapes, annotations } = drawn

  function pan(event: PointerEvent<HTMLElement>) {
    if (event.buttons !== 1) return
    event.currentTarget.setPointerCapture(event.pointerId)
    const { x, y } = event.currentTarget.getBoundingClientRect()
    desk.flow.setCenter(left + (event.clientX - x) / scale, top + (event.clientY - y) / scale, {
      zoom: desk.flow.getZoom(),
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
      <Window {...drawn} />
    </div>
  )
}

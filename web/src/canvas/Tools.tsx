import { useReactFlow } from "@xyflow/react"
import { Maximize, Minus, Plus } from "lucide-react"
import { useEffect } from "react"
import { showDialog, useBoard } from "../store/board"
import { IconButton } from "../ui/IconButton"
import { FIT } from "./Canvas"

export const openPalette = () => showDialog({ kind: "palette" })

function onKeyDown(event: KeyboardEvent) {
  if (event.key !== "k" || !(event.ctrlKey || event.metaKey)) return
  event.preventDefault()
  if (!useBoard.getState().dialog) openPalette()
}

export function Tools() {
  const flow = useReactFlow()
  useEffect(() => {
    addEventListener("keydown", onKeyDown)
    return () => removeEventListener("keydown", onKeyDown)
  }, [])
  return (
    <>
      <button type="button" className="button tools-add" onClick={openPalette}>
        <Plus /> Add component <kbd>{navigator.userAgent.includes("Mac") ? "⌘" : "Ctrl"} K</kbd>
      </button>
      <div className="tools-zoom floating">
        <IconButton icon={Minus} label="Zoom out" onClick={() => flow.zoomOut()} />
        <IconButton icon={Plus} label="Zoom in" onClick={() => flow.zoomIn()} />
        <IconButton icon={Maximize} label="Fit to the window" onClick={() => flow.fitView(FIT)} />
      </div>
    </>
  )
}

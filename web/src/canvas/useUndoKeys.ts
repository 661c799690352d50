import { useEffect } from "react"
import { offerUndo } from "../store/notices"
import type { Project } from "../store/project"

/** A text field has an undo of its own, and a dialog hides what would change. */
const ELSEWHERE = "textarea, input:not([type=checkbox]), dialog, [role=dialog]"

export function useUndoKeys({ undo, redo }: Project) {
  useEffect(() => {
    function onKeyDown(event: KeyboardEvent) {
      const key = event.key.toLowerCase()
      if (!(event.ctrlKey || event.metaKey) || event.altKey || (key !== "z" && key !== "y")) return
      if (event.target instanceof Element && event.target.closest(ELSEWHERE)) return
      event.preventDefault()
      if (key === "y" || event.shiftKey) redo()
      else undo()
    }
    addEventListener("keydown", onKeyDown)
    return () => {
      removeEventListener("keydown", onKeyDown)
      offerUndo(undefined)
    }
  }, [undo, redo])
}

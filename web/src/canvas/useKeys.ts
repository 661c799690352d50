import { useEffect } from "react"
import type { Position } from "../api/types"
import { useInside } from "../store/inside"
import { hint, offerUndo } from "../store/notices"
import { ALL_COMMANDS, barred, type Command, INSIDE_A_COMPOSITE, mayEdit, type Reach } from "./commands"
import type { Desk } from "./desk"
import { followFocus } from "./focus"
import { closePicker } from "./pickers"

const DIRECTIONS: Record<string, Position> = {
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
}
const CLIPBOARD_EVENTS = ["copy", "cut", "paste"] as const

/** A key press as the table writes it. Shift is left out of a sign such as `?`, which some keyboards need it for. */
function chord({ key = "", ctrlKey, metaKey, altKey, shiftKey }: KeyboardEvent): string {
  const name = key in DIRECTIONS ? "Arrows" : key.length === 1 ? key.toUpperCase() : key
  const held = [(ctrlKey || metaKey) && "Mod", altKey && "Alt", shiftKey && /^[A-Z]/.test(name) && "Shift"]
  return [...held.filter(Boolean), name].join("+")
}

function reaches(reach: Reach, focus: Element): boolean {
  if (focus.closest("dialog, [role=dialog], [role=menu]")) return false
  if (focus.closest(".annotation-editor")) return reach === "fields"
  const onCanvas = focus === document.body || focus.closest(".react-flow, [data-canvas-tools]") !== null
  if (reach === "canvas") return onCanvas
  if (reach === "inspector") return onCanvas || focus.closest(".inspector") !== null
  return reach === "fields" || !focus.closest("textarea, select, input:not([type=checkbox])")
}

/** Says why, if the role does not allow it. */
function allowed(command: Command): boolean {
  const why = barred(command)
  if (why) hint(why)
  return !why
}

export function useKeys(desk: Desk) {
  useEffect(() => {
    const listening = new AbortController()
    const { signal } = listening
    const focused = followFocus(signal)
    const applies = (command: Command) =>
      (useInside.getState().key === undefined || INSIDE_A_COMPOSITE.includes(command)) &&
      reaches(command.reach ?? "canvas", focused()) &&
      (command.when?.(desk) ?? true)

    function onKeyDown(event: KeyboardEvent) {
      // On a card, a key is taken before React Flow acts on it. Elsewhere the focused control comes first.
      const onCard = event.target instanceof Element && event.target.closest(".react-flow") !== null
      if (event.defaultPrevented || event.isComposing || onCard !== (event.eventPhase === Event.CAPTURING_PHASE)) return
      const pressed = chord(event)
      const command = ALL_COMMANDS.find((one) => !one.event && one.keys.includes(pressed) && applies(one))
      if (!command) return
      event.preventDefault()
      if (onCard) event.stopPropagation()
      // A guarded key is still taken, or React Flow would move the card itself.
      if (mayEdit(command, focused()) && allowed(command)) command.run(desk, { direction: DIRECTIONS[event.key] })
    }

    function onClipboard(event: ClipboardEvent) {
      const command = ALL_COMMANDS.find((candidate) => candidate.event === event.type)
      const marked = event.type !== "paste" && getSelection()?.toString()
      if (!command || marked || !applies(command) || !mayEdit(command, focused()) || !allowed(command)) return
      event.preventDefault()
      command.run(desk, { clipboard: event.clipboardData })
    }

    for (const capture of [true, false]) addEventListener("keydown", onKeyDown, { capture, signal })
    for (const type of CLIPBOARD_EVENTS) document.addEventListener(type, onClipboard, { signal })
    return () => {
      listening.abort()
      offerUndo(undefined)
      closePicker()
    }
  }, [desk])
}

import { useEffect } from "react"
import { useCompositeStore } from "../../store/composite"
import { notifyBriefly, offerUndo } from "../../store/toasts"
import type { CanvasContext } from "../context"
import { closeDialog } from "../dialogs/store"
import { type Command, commandDenial, type FocusScope, passesEditGuard } from "./command"
import { DIRECTIONS, shortcutOf } from "./keys"
import { ALL_COMMANDS, COMPOSITE_VIEW_COMMANDS } from "./table"
import { trackFocus } from "./trackFocus"

const CLIPBOARD_EVENTS = ["copy", "cut", "paste"] as const

function isInScope(scope: FocusScope, focus: Element): boolean {
  if (focus.closest("dialog, [role=dialog], [role=menu]")) return false
  if (focus.closest(".annotation-editor")) return scope === "fields"
  const onCanvas = focus === document.body || focus.closest(".react-flow, [data-canvas-tools]") !== null
  if (scope === "canvas") return onCanvas
  if (scope === "inspector") return onCanvas || focus.closest(".inspector") !== null
  return scope === "fields" || !focus.closest("textarea, select, input:not([type=checkbox])")
}

/** Shows a toast with the reason if the user's role does not allow the command. */
function checkPermission(command: Command): boolean {
  const why = commandDenial(command)
  if (why) notifyBriefly(why)
  return !why
}

export function useShortcuts(context: CanvasContext) {
  useEffect(() => {
    const listening = new AbortController()
    const { signal } = listening
    const focused = trackFocus(signal)
    const applies = (command: Command) =>
      (useCompositeStore.getState().key === undefined || COMPOSITE_VIEW_COMMANDS.includes(command)) &&
      isInScope(command.scope ?? "canvas", focused()) &&
      (command.when?.(context) ?? true)

    function onKeyDown(event: KeyboardEvent) {
      // On a card, handle the key in the capture phase, before React Flow does. Elsewhere the focused control comes
      // first.
      const onCard = event.target instanceof Element && event.target.closest(".react-flow") !== null
      if (event.defaultPrevented || event.isComposing || onCard !== (event.eventPhase === Event.CAPTURING_PHASE)) return
      const pressed = shortcutOf(event)
      const command = ALL_COMMANDS.find((one) => !one.event && one.keys.includes(pressed) && applies(one))
      if (!command) return
      event.preventDefault()
      if (onCard) event.stopPropagation()
      // A refused shortcut is still consumed above, or React Flow would move the card itself.
      if (passesEditGuard(command, focused()) && checkPermission(command))
        command.run(context, { direction: DIRECTIONS[event.key] })
    }

    function onClipboard(event: ClipboardEvent) {
      const command = ALL_COMMANDS.find((candidate) => candidate.event === event.type)
      const selectedText = event.type !== "paste" && getSelection()?.toString()
      if (
        !command ||
        selectedText ||
        !applies(command) ||
        !passesEditGuard(command, focused()) ||
        !checkPermission(command)
      )
        return
      event.preventDefault()
      command.run(context, { clipboard: event.clipboardData })
    }

    for (const capture of [true, false]) addEventListener("keydown", onKeyDown, { capture, signal })
    for (const type of CLIPBOARD_EVENTS) document.addEventListener(type, onClipboard, { signal })
    return () => {
      listening.abort()
      offerUndo(undefined)
      closeDialog()
    }
  }, [context])
}

import type { Position } from "../../api/types"

const MAC = navigator.userAgent.includes("Mac")

/** Keys as they are printed on this machine's keyboard. */
export const formatShortcut = (keys = "") =>
  keys
    .replace("Mod", MAC ? "⌘" : "Ctrl")
    .replace("Alt", MAC ? "⌥" : "Alt")
    .replace("Arrows", "← ↑ ↓ →")
    .replace("Escape", "Esc")
    .replace(/\+(?=.)/g, " ")

export const DIRECTIONS: Record<string, Position> = {
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
}

/**
 * A key press in the notation of `Command.keys`. Shift is dropped from symbols such as `?`, which need it on some
 * keyboards.
 */
export function shortcutOf({ key = "", ctrlKey, metaKey, altKey, shiftKey }: KeyboardEvent): string {
  const name = key in DIRECTIONS ? "Arrows" : key.length === 1 ? key.toUpperCase() : key
  const modifiers = [(ctrlKey || metaKey) && "Mod", altKey && "Alt", shiftKey && /^[A-Z]/.test(name) && "Shift"]
  return [...modifiers.filter(Boolean), name].join("+")
}

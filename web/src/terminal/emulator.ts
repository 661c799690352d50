import { FitAddon } from "@xterm/addon-fit"
import { Terminal } from "@xterm/xterm"
import "@xterm/xterm/css/xterm.css"
import type { ApiError } from "../api/client"
import { connectTerminal, type TerminalConnection } from "../api/terminal"
import type { TerminalRequest } from "../api/types"
import { copyToClipboard } from "../ui/clipboard"
import { followTheme } from "./theme"

/** A number is the exit status. */
export type TerminalState = "connecting" | "open" | number | ApiError

type Target = { project: string; key: string; request: TerminalRequest }

const FONT_SIZE = 13

/** Draws a terminal in `element`, and connects it. `onLeave` is called for the keys that take the focus out. */
export function startEmulator(
  element: HTMLElement,
  { project, key, request }: Target,
  onState: (state: TerminalState) => void,
  onLeave: () => void,
) {
  const fontFamily = getComputedStyle(element).getPropertyValue("--mono")
  const terminal = new Terminal({ fontFamily, fontSize: FONT_SIZE, scrollback: 5000, minimumContrastRatio: 4.5 })
  const fit = new FitAddon()
  const resizes = new ResizeObserver(() => element.clientHeight > 0 && fit.fit())
  const stopTheme = followTheme(element, (theme) => (terminal.options.theme = theme))
  let connection: TerminalConnection | undefined
  let isDisposed = false

  terminal.loadAddon(fit)
  terminal.onData((text) => connection?.write(new TextEncoder().encode(text)))
  terminal.onBinary((text) => connection?.write(Uint8Array.from(text, (byte) => byte.charCodeAt(0))))
  terminal.onResize(({ cols, rows }) => connection?.resize({ cols, rows }))
  terminal.attachCustomKeyEventHandler((event) => {
    const leaves = event.key === "Escape" && event.shiftKey
    const copies = event.key.toLowerCase() === "c" && event.ctrlKey && event.shiftKey
    if (event.type === "keydown" && (leaves || copies)) {
      event.preventDefault()
      if (leaves) onLeave()
      else copyToClipboard(terminal.getSelection())
    }
    return !leaves && !copies
  })

  function open() {
    if (isDisposed) return
    terminal.open(element)
    fit.fit()
    resizes.observe(element)
    // After the menu or the dialog that opened it has given the focus back to its button.
    setTimeout(() => terminal.focus())
    const pty = { term: "xterm-256color", size: { cols: terminal.cols, rows: terminal.rows } }
    connection = connectTerminal(
      project,
      key,
      { ...request, pty },
      {
        onOpened: () => onState("open"),
        onOutput: (bytes, consumed) => terminal.write(bytes, consumed),
        onEnded(end) {
          terminal.options.disableStdin = true
          onState(end)
        },
      },
    )
  }
  // The size of a cell is measured once, so the font has to be there first.
  document.fonts.load(`${FONT_SIZE}px ${fontFamily}`).then(open, open)

  return {
    focus: () => terminal.focus(),
    dispose() {
      isDisposed = true
      stopTheme()
      resizes.disconnect()
      connection?.close()
      terminal.dispose()
    },
  }
}

import type { ITheme } from "@xterm/xterm"

const TOKENS = {
  background: "--surface",
  foreground: "--text",
  cursor: "--accent",
  cursorAccent: "--surface",
  selectionBackground: "--line-strong",
  red: "--bad",
  green: "--good",
  yellow: "--warn",
  blue: "--log-blue",
  magenta: "--log-magenta",
  cyan: "--log-cyan",
} satisfies Partial<Record<keyof ITheme, string>>

/** The emulator takes plain colours, and a token holds those of both themes until an element uses it. */
function currentTheme(element: HTMLElement): ITheme {
  const colors = Object.entries(TOKENS).map(([name, token]) => {
    const probe = element.appendChild(document.createElement("span"))
    probe.style.color = `var(${token})`
    const { color } = getComputedStyle(probe)
    probe.remove()
    return [name, color]
  })
  return Object.fromEntries(colors)
}

/** Calls `apply` now, and with each change of the page's theme until the returned function is called. */
export function followTheme(element: HTMLElement, apply: (theme: ITheme) => void): () => void {
  const update = () => apply(currentTheme(element))
  const system = matchMedia("(prefers-color-scheme: dark)")
  const chosen = new MutationObserver(update)
  system.addEventListener("change", update)
  chosen.observe(document.documentElement, { attributeFilter: ["data-theme"] })
  update()
  return () => {
    system.removeEventListener("change", update)
    chosen.disconnect()
  }
}

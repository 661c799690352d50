import { lazy, Suspense, useEffect } from "react"
import { closeAllTerminals, useTerminalStore } from "../store/terminals"

const TerminalDock = lazy(() => import("./TerminalDock"))

/** Loads the emulator when the first terminal is opened, and ends all when the project is left. */
export function Terminals() {
  const isOpen = useTerminalStore(({ tabs }) => tabs.length > 0)
  useEffect(() => closeAllTerminals, [])
  return <Suspense>{isOpen && <TerminalDock />}</Suspense>
}

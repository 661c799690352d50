import * as Tabs from "@radix-ui/react-tabs"
import { Maximize2, Minimize2, X } from "lucide-react"
import { useRef, useState } from "react"
import { closeTerminal, showTerminal, useTerminalStore } from "../store/terminals"
import { IconButton } from "../ui/IconButton"
import { TerminalPane } from "./TerminalPane"
import "./terminal.css"

export default function TerminalDock() {
  const { tabs, active = "" } = useTerminalStore()
  const [isMaximized, setMaximized] = useState(false)
  const closeButton = useRef<HTMLButtonElement>(null)
  return (
    // The role keeps the canvas's shortcuts away from what is typed, and `nokey` does so for React Flow's.
    <section className="terminal-dock nokey" role="dialog" aria-label="Terminals" data-maximized={isMaximized}>
      <Tabs.Root className="tabs" value={active} onValueChange={showTerminal} activationMode="manual">
        <header>
          <Tabs.List aria-label="Open terminals">
            {tabs.map(({ id, title }) => (
              <Tabs.Trigger key={id} value={id}>
                {title}
              </Tabs.Trigger>
            ))}
          </Tabs.List>
          <span className="terminal-hint">Shift+Esc leaves the terminal</span>
          <IconButton
            icon={isMaximized ? Minimize2 : Maximize2}
            label={isMaximized ? "Show the canvas" : "Maximize the terminal"}
            onClick={() => setMaximized(!isMaximized)}
          />
          <IconButton ref={closeButton} icon={X} label="Close the terminal" onClick={() => closeTerminal(active)} />
        </header>
        {tabs.map((tab) => (
          <Tabs.Content key={tab.id} value={tab.id} className="terminal-pane" tabIndex={-1} forceMount>
            <TerminalPane tab={tab} isActive={tab.id === active} leaveTo={closeButton} />
          </Tabs.Content>
        ))}
      </Tabs.Root>
    </section>
  )
}

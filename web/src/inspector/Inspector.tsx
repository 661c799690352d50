import * as Tabs from "@radix-ui/react-tabs"
import { ArrowLeft, X } from "lucide-react"
import { useState } from "react"
import { ActionsMenu } from "../actions/ActionsMenu"
import { usePanToCard } from "../canvas/usePanToCard"
import { instanceStatus } from "../model/status"
import { LogsTab } from "../operations/LogsTab"
import { useComponent } from "../store/library"
import { useOrphan } from "../store/orphans"
import { useCardUid, useInstance, useInstanceState } from "../store/project"
import { selectInstance } from "../store/selection"
import { TerminalButton } from "../terminal/TerminalButton"
import { ComponentIcon } from "../ui/ComponentIcon"
import { IconButton } from "../ui/IconButton"
import { Status } from "../ui/Status"
import { Children } from "./Children"
import { HealthTab } from "./HealthTab"
import { OutputsTab } from "./OutputsTab"
import { ResourcesTab } from "./ResourcesTab"
import { SettingsTab } from "./SettingsTab"
import "./inspector.css"

export function Inspector({ id }: { id: string }) {
  const instance = useInstance(id)
  const state = useInstanceState(id)
  const uid = useCardUid(id)
  const orphan = useOrphan(id)
  const type = instance?.type ?? state?.type ?? ""
  const component = useComponent(type)
  const [tab, setTab] = useState("Settings")
  usePanToCard(id)
  const parent = state?.parentKey
  // What is being typed in the settings stays through a rename, and never passes to another card under the same id.
  const settingsKey = uid ? id.replace(/^[^.]+/, `#${uid}`) : id
  const panes = {
    Settings: <SettingsTab id={id} component={component} />,
    Outputs: <OutputsTab id={id} />,
    Resources: component?.kind === "composite" ? <Children parent={id} /> : <ResourcesTab id={id} />,
    ...(state?.health && { Health: <HealthTab id={id} /> }),
    Logs: <LogsTab of={id} />,
  }
  return (
    // `nokey` keeps Delete from removing the card while the focus is in here.
    <aside className="inspector floating nokey" aria-label="Inspector">
      <header>
        {parent && <IconButton icon={ArrowLeft} label={`Back to ${parent}`} onClick={() => selectInstance(parent)} />}
        <ComponentIcon component={component} />
        <div className="titles">
          <h2 className="truncate">{instance?.name ?? orphan?.instance.name ?? state?.name ?? id}</h2>
          <code className="truncate">{`${id} · ${type}`}</code>
        </div>
        <ActionsMenu id={id} component={component} />
        <Status {...instanceStatus(state)} />
        <TerminalButton id={id} component={component} />
        <IconButton icon={X} label="Close the inspector" onClick={() => selectInstance(undefined)} />
      </header>
      <Tabs.Root className="tabs" value={tab in panes ? tab : "Settings"} onValueChange={setTab}>
        <Tabs.List aria-label="Parts of the instance">
          {Object.keys(panes).map((name) => (
            <Tabs.Trigger key={name} value={name}>
              {name}
            </Tabs.Trigger>
          ))}
        </Tabs.List>
        {Object.entries(panes).map(([name, pane]) => (
          <Tabs.Content key={`${name} ${name === "Settings" ? settingsKey : id}`} value={name} className="pane">
            {pane}
          </Tabs.Content>
        ))}
      </Tabs.Root>
    </aside>
  )
}

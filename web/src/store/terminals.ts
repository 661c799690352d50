import { create } from "zustand"
import type { TerminalRequest } from "../api/types"

/** With no action, a shell on the instance's server. */
export type TerminalTab = { id: string; key: string; title: string } & Pick<TerminalRequest, "action" | "args">

type Terminals = { tabs: TerminalTab[]; active: string | undefined }

export const useTerminalStore = create<Terminals>(() => ({ tabs: [], active: undefined }))

let opened = 0

export function openTerminal(tab: Omit<TerminalTab, "id">) {
  const id = String(++opened)
  useTerminalStore.setState(({ tabs }) => ({ tabs: [...tabs, { ...tab, id }], active: id }))
}

export const showTerminal = (active: string) => useTerminalStore.setState({ active })

export const closeTerminal = (id: string | undefined) =>
  useTerminalStore.setState(({ tabs, active }) => {
    const rest = tabs.filter((tab) => tab.id !== id)
    return { tabs: rest, active: active === id ? rest.at(-1)?.id : active }
  })

export const closeAllTerminals = () => useTerminalStore.setState(useTerminalStore.getInitialState())

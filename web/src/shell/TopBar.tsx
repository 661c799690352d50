import { SunMoon } from "lucide-react"
import type { ReactNode } from "react"
import { AccountMenu } from "../access/AccountMenu"
import { IconButton } from "../ui/IconButton"
import { ProjectMenu } from "./ProjectMenu"
import { switchTheme } from "./theme"

export function TopBar({ status, actions }: { status?: ReactNode; actions?: ReactNode }) {
  return (
    <header className="top-bar nokey">
      <img src="/logo.svg" alt="" width={24} height={24} />
      <strong className="brand">Wirebay</strong>
      <ProjectMenu />
      <div className="top-bar-status">{status}</div>
      <IconButton icon={SunMoon} label="Switch between light and dark" data-hide-on-phone onClick={switchTheme} />
      {actions}
      <AccountMenu />
    </header>
  )
}

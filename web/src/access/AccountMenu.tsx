import { ClipboardList, KeyRound, LogOut } from "lucide-react"
import { useState } from "react"
import { ALL_PROJECTS, ROLE_DESCRIPTIONS, roleOn } from "../model/roles"
import { useHasRole } from "../store/permissions"
import { signOut } from "../store/session"
import { notifyError } from "../store/toasts"
import { useWorkspace } from "../store/workspace"
import { Menu, MenuItem, MenuSeparator } from "../ui/Menu"
import { AuditDialog } from "./AuditDialog"
import { Grants } from "./Grants"
import { TokensDialog } from "./TokensDialog"
import "./access.css"

/** The signed-in user and their role, with the tokens and the audit log for admins. */
export function AccountMenu() {
  const { me, route } = useWorkspace()
  const [dialog, setDialog] = useState<"tokens" | "audit">()
  const ofWorkspace = useHasRole("admin*")
  if (!me) return null
  const close = () => setDialog(undefined)
  const role = roleOn(me, route ?? ALL_PROJECTS)
  const trigger = (
    <button type="button" className="button quiet account">
      <span className="avatar" data-initial={me.name.charAt(0)} aria-hidden />
      <span className="sr-only">Signed in as </span>
      <span className="truncate">{me.name}</span> <span className="muted">{role}</span>
    </button>
  )
  return (
    <>
      <Menu trigger={trigger} align="end">
        <div className="account-card">
          <div className="titles">
            <strong className="truncate">{me.name}</strong>
            <span>{me.owner ? "The server's own token" : role && ROLE_DESCRIPTIONS[role]}</span>
          </div>
          <Grants roles={me.roles} />
        </div>
        <MenuSeparator />
        {ofWorkspace && (
          <MenuItem onSelect={() => setDialog("tokens")}>
            <KeyRound /> Tokens…
          </MenuItem>
        )}
        {role === "admin" && (
          <MenuItem onSelect={() => setDialog("audit")}>
            <ClipboardList /> Audit log…
          </MenuItem>
        )}
        <MenuItem onSelect={() => signOut().catch(notifyError)}>
          <LogOut /> Sign out
        </MenuItem>
      </Menu>
      {dialog === "tokens" && <TokensDialog onClose={close} />}
      {dialog === "audit" && <AuditDialog onClose={close} />}
    </>
  )
}

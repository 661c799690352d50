import { ChevronDown, History, Play, ScrollText } from "lucide-react"
import { useIsAbstract } from "../store/inheritance"
import { openPlan, showHistory } from "../store/panels"
import { usePermissionDenial } from "../store/permissions"
import { useSelectedKeys } from "../store/selection"
import { IconButton } from "../ui/IconButton"
import { Menu, MenuItem } from "../ui/Menu"
import { OPERATIONS, ROLLBACK } from "./labels"
import "./operations.css"

/** The operations, on the selection if there is one. */
export function OperationButtons() {
  const keys = useSelectedKeys()
  const denial = usePermissionDenial("operator")
  if (useIsAbstract()) {
    return (
      <span className="badge" data-tone="idle" title="It is only to be extended. No operation runs on it.">
        Abstract
      </span>
    )
  }
  const disabled = denial !== undefined
  const scope = keys.length === 0 ? "" : ` ${keys.length} selected`
  const more = (
    <button type="button" className="button primary" aria-label="More operations" disabled={disabled}>
      <ChevronDown />
    </button>
  )
  return (
    <>
      <IconButton icon={ScrollText} label="Logs" data-hide-on-phone onClick={() => showHistory("Log")} />
      <IconButton icon={History} label="History" onClick={() => showHistory("Timeline")} />
      <div className="split-button" title={denial}>
        <button type="button" className="button primary" disabled={disabled} onClick={() => openPlan("update", keys)}>
          <Play /> Update{scope}
        </button>
        <Menu trigger={more} align="end">
          <MenuItem onSelect={() => openPlan("update", keys, {}, {})}>
            <ROLLBACK.icon />
            <div className="titles">
              <strong>{`Roll back${scope || " all"}…`}</strong>
              <span>{ROLLBACK.about}</span>
            </div>
          </MenuItem>
          {(["refresh", "recreate", "destroy"] as const).map((type) => {
            const { icon: Icon, title, about } = OPERATIONS[type]
            return (
              <MenuItem key={type} data-danger={type === "destroy"} onSelect={() => openPlan(type, keys)}>
                <Icon />
                <div className="titles">
                  <strong>{`${title}${scope || " all"}…`}</strong>
                  <span>{about}</span>
                </div>
              </MenuItem>
            )
          })}
        </Menu>
      </div>
    </>
  )
}

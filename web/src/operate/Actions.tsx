import { ChevronDown, History, Play, ScrollText } from "lucide-react"
import { useLack } from "../store/access"
import { useSelection } from "../store/board"
import { useRunning } from "../store/project"
import { IconButton } from "../ui/IconButton"
import { Menu, MenuItem } from "../ui/Menu"
import { OPERATIONS, review, showHistory } from "./operations"
import "./operate.css"

/** The four operations, on the selection if there is one. */
export function Actions() {
  const keys = useSelection()
  const running = useRunning()
  const lacking = useLack("operator")
  const disabled = running || lacking !== undefined
  const scope = keys.length === 0 ? "" : ` ${keys.length} selected`
  const more = (
    <button type="button" className="button primary" aria-label="More operations" disabled={disabled}>
      <ChevronDown />
    </button>
  )
  return (
    <>
      <IconButton icon={ScrollText} label="Logs" data-spare onClick={() => showHistory("Log")} />
      <IconButton icon={History} label="History" onClick={() => showHistory("Timeline")} />
      <div className="split" title={lacking}>
        <button type="button" className="button primary" disabled={disabled} onClick={() => review("update", keys)}>
          <Play /> Update{scope}
        </button>
        <Menu trigger={more} align="end">
          {(["refresh", "recreate", "destroy"] as const).map((type) => {
            const { icon: Icon, title, about } = OPERATIONS[type]
            return (
              <MenuItem key={type} data-danger={type === "destroy"} onSelect={() => review(type, keys)}>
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

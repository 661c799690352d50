import { Zap } from "lucide-react"
import type { Component } from "../api/types"
import { chooseAction } from "../store/actions"
import { permissionDenial, useHasRole } from "../store/permissions"
import { useInstanceState } from "../store/project"
import { IconButton } from "../ui/IconButton"
import { Menu, MenuItem } from "../ui/Menu"

/** Shown to an operator, on a deployed unit whose component has actions. */
export function ActionsMenu({ id, component }: { id: string; component: Component | undefined }) {
  const state = useInstanceState(id)
  const mayOperate = useHasRole("operator")
  const actions = Object.entries(component?.actions ?? {})
  if (!mayOperate || actions.length === 0 || !state || state.status === "not_created") return null
  const trigger = <IconButton icon={Zap} className="icon-button nodrag nokey" label={`Actions of ${state.name}`} />
  return (
    <Menu trigger={trigger} align="end">
      {actions.map(([name, { title, args, confirm, terminal }]) => {
        const denial = terminal ? permissionDenial("admin") : undefined
        return (
          <MenuItem
            key={name}
            title={denial}
            disabled={denial !== undefined}
            onSelect={() => chooseAction({ key: id, name })}
          >
            {title}
            {(confirm || Object.keys(args).length > 0) && "…"}
          </MenuItem>
        )
      })}
    </Menu>
  )
}

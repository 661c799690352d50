import * as Dropdown from "@radix-ui/react-dropdown-menu"
import type { ReactNode } from "react"

type Props = { trigger: ReactNode; align: "start" | "end"; onOpen?: () => void; children: ReactNode }

export function Menu({ trigger, align, onOpen, children }: Props) {
  return (
    <Dropdown.Root modal={false} onOpenChange={(open) => open && onOpen?.()}>
      <Dropdown.Trigger asChild>{trigger}</Dropdown.Trigger>
      <Dropdown.Portal>
        <Dropdown.Content className="menu floating nokey" align={align} sideOffset={6} collisionPadding={8}>
          {children}
        </Dropdown.Content>
      </Dropdown.Portal>
    </Dropdown.Root>
  )
}

export const MenuItem = (props: Dropdown.DropdownMenuItemProps) => <Dropdown.Item className="menu-item" {...props} />

export const MenuSeparator = () => <Dropdown.Separator className="menu-separator" />

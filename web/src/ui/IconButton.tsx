import type { LucideIcon } from "lucide-react"
import type { ComponentProps } from "react"

type Props = ComponentProps<"button"> & { icon: LucideIcon; label: string }

export const IconButton = ({ icon: Icon, label, ...rest }: Props) => (
  <button type="button" className="icon-button" aria-label={label} title={label} {...rest}>
    <Icon />
  </button>
)

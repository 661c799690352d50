import type { LucideIcon } from "lucide-react"
import type { ReactNode } from "react"

type Props = { icon: LucideIcon; title: string; children: ReactNode }

export const EmptyState = ({ icon: Icon, title, children }: Props) => (
  <div className="empty-state">
    <span className="empty-state-icon">
      <Icon />
    </span>
    <h1>{title}</h1>
    {children}
  </div>
)

import type { LucideIcon } from "lucide-react"
import type { ReactNode } from "react"

type Props = { icon: LucideIcon; title: string; children: ReactNode }

/** What stands in the middle when there is nothing to draw, and says what to do next. */
export const EmptyState = ({ icon: Icon, title, children }: Props) => (
  <div className="empty-state">
    <span className="empty-state-icon">
      <Icon />
    </span>
    <h1>{title}</h1>
    {children}
  </div>
)

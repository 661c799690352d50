import { CircleQuestionMark, HeartCrack, HeartPulse } from "lucide-react"
import type { InstanceHealth } from "../../api/types"
import { healthStatus } from "../../model/health"

const ICONS = { healthy: HeartPulse, unhealthy: HeartCrack, unknown: CircleQuestionMark }

/** Stays on the card while its status says something else, such as Outdated or Updating. */
export function HealthMark({ health }: { health: InstanceHealth }) {
  const { tone, label, detail } = healthStatus(health)
  const Icon = ICONS[health.status]
  return (
    <span
      className="card-mark card-health"
      role="img"
      aria-label={label}
      title={detail ? `${label}: ${detail}` : label}
      data-tone={tone}
    >
      <Icon />
    </span>
  )
}

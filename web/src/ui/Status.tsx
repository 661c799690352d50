import { CircleAlert, CircleCheck, CircleDashed, CircleX, LoaderCircle } from "lucide-react"
import type { Standing } from "../model/status"

const ICONS = { idle: CircleDashed, busy: LoaderCircle, good: CircleCheck, warn: CircleAlert, bad: CircleX }

/** A status in shape, colour and words. */
export function Status({ tone, label }: Standing) {
  const Icon = ICONS[tone]
  return (
    <span className="status" data-tone={tone}>
      <Icon className={tone === "busy" ? "spin" : undefined} />
      {label}
    </span>
  )
}

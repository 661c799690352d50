import { CircleAlert, CircleCheck, CircleDashed, CircleX, LoaderCircle } from "lucide-react"
import type { DisplayStatus, Tone } from "../model/status"

const ICONS = { idle: CircleDashed, busy: LoaderCircle, good: CircleCheck, warn: CircleAlert, bad: CircleX }

export function ToneIcon({ tone }: { tone: Tone }) {
  const Icon = ICONS[tone]
  return <Icon className={tone === "busy" ? "spin" : undefined} />
}

/** Shows a status by icon, colour and label, so that colour is never the only signal. */
export const Status = ({ tone, label }: DisplayStatus) => (
  <span className="status" data-tone={tone}>
    <ToneIcon tone={tone} />
    {label}
  </span>
)

import { Layers } from "lucide-react"
import { useBase } from "../store/inheritance"
import "./environments.css"

/** Marks the head of a card that comes from the base. */
export function OriginMark({ overridden }: { overridden: boolean }) {
  const label = `Inherited from ${useBase()}${overridden ? ", with overrides" : ""}`
  return (
    <span className="origin-mark" data-overridden={overridden} role="img" aria-label={label} title={label}>
      <Layers />
    </span>
  )
}

import { Code, Eye, QrCode } from "lucide-react"
import type { FactFormat } from "../api/types"
import { openDialog } from "../canvas/dialogs/store"
import { getOwn } from "../model/json"
import { containsSecret, formatValue } from "../model/values"
import { useInstanceState } from "../store/project"
import { IconButton } from "../ui/IconButton"
import "./facts.css"

export function useFact(id: string, label: string): { value: unknown; as?: FactFormat | undefined } {
  const state = useInstanceState(id)
  return { value: getOwn(state?.show, label), as: getOwn(state?.showAs, label) }
}

/** The server gives a fact as a link only if it is an http or https address. */
export const FactLink = ({ href }: { href: string }) => (
  <a className="fact-link truncate nodrag nokey" href={href} target="_blank" rel="noopener noreferrer" title={href}>
    {href}
  </a>
)

/** A fact on one line. Code, a QR code and a secret have a button that opens them. */
export function FactValue({ id, label }: { id: string; label: string }) {
  const { value, as } = useFact(id, label)
  const text = formatValue(value).slice(0, 200)
  const icon = as === "qr" ? QrCode : containsSecret(value) ? Eye : as === "code" && Code
  return (
    <dd className="fact">
      {as === "link" && typeof value === "string" ? (
        <FactLink href={value} />
      ) : as === "code" ? (
        <code className="truncate">{text}</code>
      ) : (
        <span className="truncate">{text}</span>
      )}
      {icon && (
        <IconButton
          icon={icon}
          className="icon-button nodrag nokey"
          label={`Show ${label}`}
          onClick={() => openDialog({ kind: "fact", id, label })}
        />
      )}
    </dd>
  )
}

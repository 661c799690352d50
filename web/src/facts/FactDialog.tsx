import { lazy, Suspense } from "react"
import { api } from "../api/client"
import { closeDialog } from "../canvas/dialogs/store"
import { RevealButton, useRevealed } from "../inspector/reveal"
import { ValueList } from "../inspector/ValueList"
import { getOwn } from "../model/json"
import { containsSecret, formatValue } from "../model/values"
import { useOpenProject } from "../store/project"
import { Modal } from "../ui/Modal"
import { FactLink, useFact } from "./FactValue"

const QrCode = lazy(() => import("./QrCode"))

/** One fact in full. A secret one stays hidden until it is asked for. */
export function FactDialog({ id, label }: { id: string; label: string }) {
  const { name: project } = useOpenProject()
  const masked = useFact(id, label)
  const { revealed, toggle } = useRevealed(id, () => api.facts(project, id, { showSecrets: true }))
  const { value, as } = getOwn(revealed, label) ?? masked
  return (
    <Modal title={`${label} of ${id}`} onClose={closeDialog}>
      <div className="fact-dialog">
        {as === "qr" && !containsSecret(value) && (
          <Suspense>
            <QrCode text={formatValue(value)} label={`${label} as a QR code`} />
          </Suspense>
        )}
        {as === "link" && typeof value === "string" && <FactLink href={value} />}
        <ValueList value={value} output={label} />
        {containsSecret(masked.value) && <RevealButton isRevealed={revealed !== undefined} onClick={toggle} />}
      </div>
    </Modal>
  )
}

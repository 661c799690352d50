import { Eye, EyeOff } from "lucide-react"
import { useState } from "react"
import { useHasRole } from "../store/permissions"
import { useProject } from "../store/project"
import { notifyError } from "../store/toasts"
import { useRecordsVersion } from "./useRecordsVersion"

/**
 * Fetches an instance's secrets only on a click, since each fetch is in the audit log. Hides them again when they may be
 * stale, when the secrets are locked, and when the connection that would report a lock is lost.
 */
export function useRevealed<T>(id: string, fetch: () => Promise<T>) {
  const version = useRecordsVersion(id) + useProject(({ locked, connection }) => ` ${locked} ${connection}`)
  const [shown, setShown] = useState<{ version: string; secrets: T }>()
  if (shown && shown.version !== version) setShown(undefined)
  const reveal = () => fetch().then((secrets) => setShown({ version, secrets }), notifyError)
  return { revealed: shown?.secrets, toggle: shown ? () => setShown(undefined) : reveal }
}

/** Says why instead, if the secrets cannot be revealed. */
export function RevealButton({ isRevealed, onClick }: { isRevealed: boolean; onClick: () => void }) {
  const mayReveal = useHasRole("admin")
  const locked = useProject((state) => state.locked)
  return mayReveal && !locked ? (
    <button type="button" className="button" onClick={onClick}>
      {isRevealed ? <EyeOff /> : <Eye />} {isRevealed ? "Hide secrets" : "Reveal secrets"}
    </button>
  ) : (
    <p className="row read-only-note">
      <EyeOff /> {mayReveal ? "Unlock the secrets to reveal them." : "Revealing secrets needs the role admin."}
    </p>
  )
}

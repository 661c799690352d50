import { Eye, EyeOff } from "lucide-react"
import { useCallback, useState } from "react"
import { api } from "../api/client"
import { getOwn } from "../model/json"
import { containsSecret } from "../model/values"
import { useComponent } from "../store/library"
import { useHasRole } from "../store/permissions"
import { useInstanceState, useOpenProject, useProject } from "../store/project"
import { notifyError } from "../store/toasts"
import { ErrorCallout } from "../ui/Callout"
import { useFetched } from "../ui/useFetched"
import { useRecordsVersion } from "./useRecordsVersion"
import { ValueList } from "./ValueList"

/**
 * Fetches secrets only on a click, since each fetch is in the audit log. Hides them again when they may be stale, when
 * the secrets are locked, and when the connection that would report a lock is lost.
 */
function useRevealedSecrets(id: string) {
  const { name: project } = useOpenProject()
  const version = useRecordsVersion(id) + useProject(({ locked, connection }) => ` ${locked} ${connection}`)
  const [shown, setShown] = useState<{ version: string; outputs: Record<string, unknown> }>()
  if (shown && shown.version !== version) setShown(undefined)
  const reveal = () =>
    api.outputs(project, id, { showSecrets: true }).then((outputs) => setShown({ version, outputs }), notifyError)
  return { revealed: shown?.outputs, toggle: shown ? () => setShown(undefined) : reveal }
}

export function OutputsTab({ id }: { id: string }) {
  const { name: project } = useOpenProject()
  const state = useInstanceState(id)
  const mayReveal = useHasRole("admin")
  const locked = useProject((state) => state.locked)
  const { revealed, toggle } = useRevealedSecrets(id)
  const fetch = useCallback(() => api.outputs(project, id, { showSecrets: false }), [project, id])
  const { data, error } = useFetched(fetch, `${useRecordsVersion(id)} ${locked}`)
  const component = useComponent(state?.type ?? "")
  if (state?.status === "not_created") return <p className="empty-message">Outputs appear here after an update.</p>
  if (error !== undefined) return <ErrorCallout error={error} />
  if (!data) return null
  if (Object.keys(data).length === 0) return <p className="empty-message">It has no outputs.</p>
  return (
    <>
      {Object.entries(revealed ?? data)
        .filter(([name]) => !getOwn(component?.outputs, name)?.folded)
        .map(([name, value]) => (
          <section key={name}>
            <h3>{name}</h3>
            <ValueList value={value} output={name} />
          </section>
        ))}
      {containsSecret(data) &&
        (mayReveal && !locked ? (
          <button type="button" className="button" onClick={toggle}>
            {revealed ? <EyeOff /> : <Eye />} {revealed ? "Hide secrets" : "Reveal secrets"}
          </button>
        ) : (
          <p className="row read-only-note">
            <EyeOff /> {mayReveal ? "Unlock the secrets to reveal them." : "Revealing secrets needs the role admin."}
          </p>
        ))}
    </>
  )
}

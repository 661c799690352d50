import { Copy, Download, Eye, EyeOff } from "lucide-react"
import { useCallback, useState } from "react"
import { api } from "../api/client"
import { getOwn } from "../model/json"
import { containsSecret, formatValue, leaves } from "../model/values"
import { useHasRole } from "../store/permissions"
import { useInstanceState, useOpenProject, useProject } from "../store/project"
import { notifyError } from "../store/toasts"
import { useComponent } from "../store/workspace"
import { ErrorCallout } from "../ui/Callout"
import { copyToClipboard } from "../ui/clipboard"
import { download } from "../ui/download"
import { IconButton } from "../ui/IconButton"
import { Status } from "../ui/Status"
import { useFetched } from "../ui/useFetched"
import { Drift } from "./OutdatedReasons"

/** Text as it is, and anything else as JSON. */
const rawText = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value))

/** Each field of a value. With `output`, its name, each can be downloaded too. */
export function ValueList({ value, output }: { value: unknown; output?: string }) {
  return (
    <dl className="values">
      {leaves(value).map(([path, leaf]) => {
        const name = [output, path].filter(Boolean).join(".")
        return (
          <div key={path}>
            <dt>{path || "value"}</dt>
            <dd>
              {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
              <pre tabIndex={0}>{formatValue(leaf)}</pre>
              {!containsSecret(leaf) && (
                <IconButton icon={Copy} label={`Copy ${name}`} onClick={() => copyToClipboard(rawText(leaf))} />
              )}
              {!containsSecret(leaf) && output && (
                <IconButton icon={Download} label={`Download ${name}`} onClick={() => download(name, rawText(leaf))} />
              )}
            </dd>
          </div>
        )
      })}
    </dl>
  )
}

/** Changes whenever an instance's records may have. A short run can begin and end within one frame. */
const useRecordsVersion = (id: string) =>
  useProject(
    ({ states, operation, snapshots }) =>
      `${snapshots} ${states.get(id)?.status} ${operation?.id} ${operation?.status}`,
  )

/**
 * Secrets are asked for on a click alone, since each answer is in the audit log. They go when they may be stale, when the
 * secrets are locked, and when the connection that would tell of a lock is lost.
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
  if (state?.status === "not_created") return <p className="blank">Outputs appear here after an update.</p>
  if (error !== undefined) return <ErrorCallout error={error} />
  if (!data) return null
  if (Object.keys(data).length === 0) return <p className="blank">It has no outputs.</p>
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

export function ResourcesTab({ id }: { id: string }) {
  const { name: project } = useOpenProject()
  const fetch = useCallback(() => api.resources(project, id), [project, id])
  const { data, error } = useFetched(fetch, useRecordsVersion(id))
  if (error !== undefined) return <ErrorCallout error={error} />
  if (data?.length === 0) return <p className="blank">No resource is recorded for it.</p>
  return data?.map((resource) => (
    <details key={`${resource.name} ${resource.retired}`} className="disclosure" open={resource.drift.length > 0}>
      <summary>
        <strong className="clip">{resource.name}</strong>
        {resource.inDoubt && <Status tone="bad" label="In doubt" />}
        {resource.retired && <Status tone="idle" label="To be deleted" />}
        {resource.drift.length > 0 && <Status tone="warn" label="Drifted" />}
        <code>{resource.type}</code>
      </summary>
      <Drift changes={resource.drift} />
      <ValueList value={{ ...resource.settings, ...resource.results }} />
    </details>
  ))
}

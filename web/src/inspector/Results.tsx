import { Copy, Eye, EyeOff } from "lucide-react"
import { useCallback, useState } from "react"
import { api } from "../api/client"
import { brief, holdsSecret, leaves } from "../model/values"
import { notify, report } from "../store/notices"
import { useInstanceState, useOpenProject } from "../store/project"
import { Failure } from "../ui/Callout"
import { IconButton } from "../ui/IconButton"
import { Status } from "../ui/Status"
import { useFetched } from "../ui/useFetched"

function copy(text: string) {
  if (navigator.clipboard) navigator.clipboard.writeText(text).catch(report)
  else notify("The browser allows copying only over HTTPS or on localhost. Select the text instead.")
}

function Values({ value }: { value: unknown }) {
  return (
    <dl className="values">
      {leaves(value).map(([path, leaf]) => (
        <div key={path}>
          <dt>{path || "value"}</dt>
          <dd>
            {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
            <pre tabIndex={0}>{brief(leaf)}</pre>
            {!holdsSecret(leaf) && <IconButton icon={Copy} label={`Copy ${path}`} onClick={() => copy(brief(leaf))} />}
          </dd>
        </div>
      ))}
    </dl>
  )
}

export function Outputs({ id }: { id: string }) {
  const { name: project } = useOpenProject()
  const state = useInstanceState(id)
  const [showSecrets, setShowSecrets] = useState(false)
  const fetch = useCallback(() => api.outputs(project, id, { showSecrets }), [project, id, showSecrets])
  const { data, error } = useFetched(fetch, state?.status)
  if (state?.status === "not_created") return <p className="blank">Outputs appear here after an update.</p>
  if (error !== undefined) return <Failure error={error} />
  if (!data) return null
  if (Object.keys(data).length === 0) return <p className="blank">It has no outputs.</p>
  return (
    <>
      {Object.entries(data).map(([name, value]) => (
        <section key={name}>
          <h3>{name}</h3>
          <Values value={value} />
        </section>
      ))}
      {(showSecrets || holdsSecret(data)) && (
        <button type="button" className="button" onClick={() => setShowSecrets(!showSecrets)}>
          {showSecrets ? <EyeOff /> : <Eye />} {showSecrets ? "Hide secrets" : "Reveal secrets"}
        </button>
      )}
    </>
  )
}

export function Resources({ id }: { id: string }) {
  const { name: project } = useOpenProject()
  const state = useInstanceState(id)
  const fetch = useCallback(() => api.resources(project, id), [project, id])
  const { data, error } = useFetched(fetch, state?.status)
  if (error !== undefined) return <Failure error={error} />
  if (data?.length === 0) return <p className="blank">No resource is recorded for it.</p>
  return data?.map((resource) => (
    <details key={`${resource.name} ${resource.retired}`} className="disclosure">
      <summary>
        <strong className="clip">{resource.name}</strong>
        {resource.inDoubt && <Status tone="bad" label="In doubt" />}
        {resource.retired && <Status tone="idle" label="To be deleted" />}
        {resource.drift.length > 0 && <Status tone="warn" label="Drifted" />}
        <code>{resource.type}</code>
      </summary>
      <Values value={{ ...resource.settings, ...resource.results }} />
    </details>
  ))
}

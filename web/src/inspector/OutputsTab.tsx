import { useCallback } from "react"
import { api } from "../api/client"
import { FactList } from "../facts/FactList"
import { getOwn } from "../model/json"
import { containsSecret } from "../model/values"
import { useComponent } from "../store/library"
import { useInstanceState, useOpenProject, useProject } from "../store/project"
import { ErrorCallout } from "../ui/Callout"
import { useFetched } from "../ui/useFetched"
import { RevealButton, useRevealed } from "./reveal"
import { useRecordsVersion } from "./useRecordsVersion"
import { ValueList } from "./ValueList"

export const OutputsTab = ({ id }: { id: string }) => (
  <>
    <FactList id={id} />
    <Outputs id={id} />
  </>
)

function Outputs({ id }: { id: string }) {
  const { name: project } = useOpenProject()
  const state = useInstanceState(id)
  const locked = useProject((state) => state.locked)
  const { revealed, toggle } = useRevealed(id, () => api.outputs(project, id, { showSecrets: true }))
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
      {containsSecret(data) && <RevealButton isRevealed={revealed !== undefined} onClick={toggle} />}
    </>
  )
}

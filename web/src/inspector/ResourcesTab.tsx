import { useCallback } from "react"
import { api } from "../api/client"
import { useOpenProject } from "../store/project"
import { ErrorCallout } from "../ui/Callout"
import { Status } from "../ui/Status"
import { useFetched } from "../ui/useFetched"
import { Drift } from "./Drift"
import { useRecordsVersion } from "./useRecordsVersion"
import { ValueList } from "./ValueList"

export function ResourcesTab({ id }: { id: string }) {
  const { name: project } = useOpenProject()
  const fetch = useCallback(() => api.resources(project, id), [project, id])
  const { data, error } = useFetched(fetch, useRecordsVersion(id))
  if (error !== undefined) return <ErrorCallout error={error} />
  if (data?.length === 0) return <p className="empty-message">No resource is recorded for it.</p>
  return data?.map((resource) => (
    <details key={`${resource.name} ${resource.retired}`} className="disclosure" open={resource.drift.length > 0}>
      <summary>
        <strong className="truncate">{resource.name}</strong>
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

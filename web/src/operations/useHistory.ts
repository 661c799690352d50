import { useCallback, useState } from "react"
import { api } from "../api/client"
import type { Operation } from "../api/types"
import { useOpenProject, useProject } from "../store/project"
import { notifyError } from "../store/toasts"
import { useFetched } from "../ui/useFetched"

type Page = Awaited<ReturnType<typeof api.operations>>

/** The project's operations, or those that ran `key`, newest first, and a function that adds a page of older ones. */
export function useHistory(key?: string) {
  const { name: project } = useOpenProject()
  const latest = useProject(({ operationChanges, connection }) => `${operationChanges} ${connection}`)
  const { data, error } = useFetched(
    useCallback(() => api.operations(project, { key }), [project, key]),
    latest,
  )
  // The list as of the last older page, so that an operation that a new one pushes off the first page is not lost.
  const [kept, setKept] = useState<Page>()
  const isNew = ({ id }: Operation) => !data?.operations.some((other) => other.id === id)
  const operations = data && [...data.operations, ...(kept?.operations.filter(isNew) ?? [])]
  const before = (kept ?? data)?.next
  const keep = (page: Page) => setKept({ ...page, operations: [...(operations ?? []), ...page.operations] })
  const older = before ? () => api.operations(project, { key, before }).then(keep, notifyError) : undefined
  return { operations, error, older }
}

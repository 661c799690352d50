import { useCallback } from "react"
import { api } from "../api/client"
import type { Operation } from "../api/types"
import { isActive } from "../model/watchedState"
import { LogView } from "../operations/LogView"
import { operationStatus } from "../operations/labels"
import { Cancel } from "../operations/OperationProgress"
import { useOpenProject, useProject } from "../store/project"
import { Callout } from "../ui/Callout"
import { Status } from "../ui/Status"
import { useFetched } from "../ui/useFetched"

/** The output of an action that has been launched, as it comes. Closing it leaves the action running. */
export function ActionOutput({ launched, onClose }: { launched: Operation; onClose: () => void }) {
  const { name: project } = useOpenProject()
  const changes = useProject(({ operationChanges, snapshots }) => operationChanges + snapshots)
  const fetch = useCallback(() => api.operation(project, launched.id), [project, launched.id])
  const operation = useFetched(fetch, changes).data ?? launched
  const error = operation.error ?? Object.values(operation.units)[0]?.error
  return (
    <>
      <div className="modal-body action-output">
        <LogView operation={operation.id} of={operation.instanceIds[0]} />
        {error && <Callout tone="bad">{error}</Callout>}
      </div>
      <div className="modal-foot">
        <span role="status" className="action-status">
          <Status {...operationStatus(operation)} />
        </span>
        {isActive(operation) && <Cancel operation={operation} />}
        <button type="button" className="button primary" onClick={onClose}>
          {isActive(operation) ? "Leave it running" : "Done"}
        </button>
      </div>
    </>
  )
}

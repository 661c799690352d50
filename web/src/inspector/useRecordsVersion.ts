import { useProject } from "../store/project"

/**
 * A key to refetch an instance's records by. It includes the operations, since a short run can start and end within one
 * WebSocket frame, with no visible change of status.
 */
export const useRecordsVersion = (id: string) =>
  useProject(({ states, operationChanges }) => `${states.get(id)?.status} ${operationChanges}`)

import { useProject } from "../store/project"

/** Changes whenever an instance's records may have. A short run can begin and end within one frame. */
export const useRecordsVersion = (id: string) =>
  useProject(
    ({ states, operation, snapshots }) =>
      `${snapshots} ${states.get(id)?.status} ${operation?.id} ${operation?.status}`,
  )

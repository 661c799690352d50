import { api } from "../api/client"
import type { Moved } from "../api/types"
import { loadProjects, navigateToProject, useWorkspace } from "../store/workspace"
import { Modal } from "../ui/Modal"
import { MoveForm } from "../ui/MoveForm"

export function RenameProject({ name, onClose }: { name: string; onClose: () => void }) {
  async function follow({ to }: Moved) {
    // The roles of the token that is signed in have followed the project.
    const [me] = await Promise.all([api.session(), loadProjects()])
    useWorkspace.setState({ me })
    navigateToProject(to, "replaceState")
    onClose()
  }

  return (
    <Modal title={`Rename ${name}`} onClose={onClose}>
      <MoveForm
        lead="Its records, secrets and history follow, as do the tokens and projects that name it."
        label="New name"
        action="Rename project"
        send={(to, dryRun) => api.renameProject(name, { to, dryRun })}
        onDone={follow}
        onCancel={onClose}
      />
    </Modal>
  )
}

import { api } from "../../api/client"
import type { Moved } from "../../api/types"
import { roleOn } from "../../model/roles"
import { pluralize } from "../../model/text"
import { notify } from "../../store/toasts"
import { loadProjects, useWorkspace } from "../../store/workspace"
import { Modal } from "../../ui/Modal"
import { MoveForm } from "../../ui/MoveForm"
import { useCanvasContext } from "../context"
import { closeDialog, closeDialogAndRefocus } from "./store"

export function MoveDialog({ ids }: { ids: string[] }) {
  const { project } = useCanvasContext()
  const { projects, me } = useWorkspace()
  const cards = pluralize(ids.length, "card")

  async function send(to: string, dryRun: boolean) {
    await project.settled()
    return api.move(project.name, { instanceIds: ids, to, dryRun })
  }

  async function finish({ to }: Moved) {
    closeDialog()
    notify(`Moved ${cards} to ${to}.`)
    await loadProjects()
  }

  return (
    <Modal title={`Move ${cards} to another project`} onClose={closeDialogAndRefocus}>
      <MoveForm
        lead="Records, secrets and past values go along. A new name creates the project."
        label="Project"
        action="Move"
        suggestions={projects.filter((name) => name !== project.name && roleOn(me, name) === "admin")}
        send={send}
        onDone={finish}
        onCancel={closeDialogAndRefocus}
      />
    </Modal>
  )
}

import { Check, ChevronsUpDown, Network, Plus, Trash2 } from "lucide-react"
import { useState } from "react"
import type { InheritanceEdit } from "../api/types"
import { EnvironmentItems } from "../environments/EnvironmentMenu"
import { InheritanceFields } from "../environments/InheritanceFields"
import { useHasRole } from "../store/permissions"
import { notifyError } from "../store/toasts"
import {
  createProject,
  deleteProject,
  loadProjects,
  navigateToAllProjects,
  navigateToProject,
  useWorkspace,
} from "../store/workspace"
import { ErrorCallout } from "../ui/Callout"
import { Menu, MenuItem, MenuSeparator } from "../ui/Menu"
import { Modal } from "../ui/Modal"
import { PromptForm } from "../ui/PromptForm"

export function NewProjectForm({ onDone }: { onDone?: () => void }) {
  const hasProjects = useWorkspace(({ projects }) => projects.length > 0)
  const [inheritance, setInheritance] = useState<InheritanceEdit>({ abstract: false })
  return (
    <>
      <PromptForm
        label="Project name"
        action="Create"
        placeholder="homelab"
        onSubmit={(name) => createProject(name.trim(), inheritance).then(onDone)}
      />
      {hasProjects && <InheritanceFields value={inheritance} onChange={setInheritance} />}
    </>
  )
}

function DeleteProject({ name, onClose }: { name: string; onClose: () => void }) {
  const [error, setError] = useState<unknown>()
  return (
    <Modal title={`Delete ${name}?`} onClose={onClose}>
      <div className="modal-body">
        <p>This deletes its blueprint, its secrets and its history. It cannot be undone.</p>
        {error !== undefined && <ErrorCallout error={error} />}
      </div>
      <div className="modal-foot">
        <button type="button" className="button" onClick={onClose}>
          Keep it
        </button>
        <button
          type="button"
          className="button primary danger"
          onClick={() => deleteProject(name).then(onClose, setError)}
        >
          Delete project
        </button>
      </div>
    </Modal>
  )
}

export function ProjectMenu() {
  const { projects, route, showsAll } = useWorkspace()
  const [dialog, setDialog] = useState<"new" | "delete">()
  const close = () => setDialog(undefined)
  const mayCreate = useHasRole("editor*")
  const mayDelete = useHasRole("admin") && route !== undefined && projects.includes(route)
  const trigger = (
    <button type="button" className="button quiet project-name">
      <span className="sr-only">Project: </span>
      <span className="truncate">{route ?? (showsAll ? "All projects" : "No project")}</span> <ChevronsUpDown />
    </button>
  )
  return (
    <>
      <Menu trigger={trigger} align="start" onOpen={() => loadProjects().catch(notifyError)}>
        {projects.map((name) => (
          <MenuItem key={name} onSelect={() => navigateToProject(name)}>
            <Check opacity={name === route ? 1 : 0} /> {name}
          </MenuItem>
        ))}
        {(projects.length > 1 || (projects.length > 0 && (mayCreate || mayDelete))) && <MenuSeparator />}
        {projects.length > 1 && (
          <MenuItem onSelect={navigateToAllProjects}>
            <Network /> All projects
          </MenuItem>
        )}
        {projects.length === 0 && !mayCreate && <MenuItem disabled>No project</MenuItem>}
        <EnvironmentItems />
        {mayCreate && (
          <MenuItem onSelect={() => setDialog("new")}>
            <Plus /> New project…
          </MenuItem>
        )}
        {mayDelete && (
          <MenuItem data-danger onSelect={() => setDialog("delete")}>
            <Trash2 /> Delete this project…
          </MenuItem>
        )}
      </Menu>
      {dialog === "new" && (
        <Modal title="New project" onClose={close}>
          <div className="modal-body">
            <NewProjectForm onDone={close} />
          </div>
        </Modal>
      )}
      {dialog === "delete" && route && <DeleteProject name={route} onClose={close} />}
    </>
  )
}

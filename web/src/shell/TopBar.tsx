import { Check, ChevronsUpDown, Plus, SunMoon } from "lucide-react"
import { type ReactNode, useState } from "react"
import { report } from "../store/notices"
import { createProject, goTo, loadProjects, useWorkspace } from "../store/workspace"
import { AskForm } from "../ui/AskForm"
import { IconButton } from "../ui/IconButton"
import { Menu, MenuItem, MenuRule } from "../ui/Menu"
import { Modal } from "../ui/Modal"
import { switchTheme } from "./theme"

export const NewProjectForm = ({ onDone }: { onDone?: () => void }) => (
  <AskForm
    label="Project name"
    action="Create"
    placeholder="homelab"
    onSubmit={(name) => createProject(name.trim()).then(onDone)}
  />
)

function ProjectMenu() {
  const { projects, route } = useWorkspace()
  const [naming, setNaming] = useState(false)
  const trigger = (
    <button type="button" className="button quiet project-name">
      <span className="unseen">Project: </span>
      <span className="clip">{route ?? "No project"}</span> <ChevronsUpDown />
    </button>
  )
  return (
    <>
      <Menu trigger={trigger} align="start" onOpen={() => loadProjects().catch(report)}>
        {projects.map((name) => (
          <MenuItem key={name} onSelect={() => goTo(name)}>
            <Check opacity={name === route ? 1 : 0} /> {name}
          </MenuItem>
        ))}
        {projects.length > 0 && <MenuRule />}
        <MenuItem onSelect={() => setNaming(true)}>
          <Plus /> New project…
        </MenuItem>
      </Menu>
      {naming && (
        <Modal title="New project" onClose={() => setNaming(false)}>
          <div className="modal-body">
            <NewProjectForm onDone={() => setNaming(false)} />
          </div>
        </Modal>
      )}
    </>
  )
}

export function TopBar({ status, actions }: { status?: ReactNode; actions?: ReactNode }) {
  return (
    <header className="top-bar nokey">
      <img src="/logo.svg" alt="" width={24} height={24} />
      <strong className="brand">Wirebay</strong>
      <ProjectMenu />
      <div className="top-bar-status">{status}</div>
      <IconButton icon={SunMoon} label="Switch between light and dark" onClick={switchTheme} />
      {actions}
    </header>
  )
}

import { Columns2, Layers, RotateCcw } from "lucide-react"
import { api } from "../api/client"
import { showEnvironmentDialog, useInheritanceStore, useServerEdit, useSyncInheritance } from "../store/inheritance"
import { useHasRole } from "../store/permissions"
import { notifyError } from "../store/toasts"
import { navigateToProject, useWorkspace } from "../store/workspace"
import { Menu, MenuItem } from "../ui/Menu"
import { BaseDialog } from "./BaseDialog"
import { CompareDialog } from "./CompareDialog"
import "./environments.css"

/** The entries of the project menu that are about the open project's base and siblings. */
export function EnvironmentItems() {
  const isOpen = useInheritanceStore(({ inheritance }) => inheritance !== undefined)
  const hasOthers = useWorkspace(({ projects }) => projects.length > 1)
  const mayEdit = useHasRole("editor")
  if (!isOpen) return null
  return (
    <>
      {hasOthers && (
        <MenuItem onSelect={() => showEnvironmentDialog("compare")}>
          <Columns2 /> Compare with…
        </MenuItem>
      )}
      {mayEdit && (
        <MenuItem onSelect={() => showEnvironmentDialog("base")}>
          <Layers /> Change the base…
        </MenuItem>
      )}
    </>
  )
}

/** Names the base in the top bar, leads there, and brings back the base's cards that were removed here. */
export function BaseMenu() {
  const inheritance = useInheritanceStore((state) => state.inheritance)
  const projects = useWorkspace((workspace) => workspace.projects)
  const [send, mayEdit] = [useServerEdit(), useHasRole("editor")]
  const base = inheritance?.extends
  if (!base) return null
  const trigger = (
    <button type="button" className="badge override-badge">
      Extends {base}
    </button>
  )
  return (
    <Menu trigger={trigger} align="start">
      <MenuItem disabled={!projects.includes(base)} onSelect={() => navigateToProject(base)}>
        <Layers /> Open {base}
      </MenuItem>
      {inheritance.removed.map((id) => (
        <MenuItem
          key={id}
          disabled={!mayEdit}
          onSelect={() => send((project) => api.resetOverrides(project, id, "")).catch(notifyError)}
        >
          <RotateCcw /> Bring back {id}
        </MenuItem>
      ))}
    </Menu>
  )
}

export function EnvironmentDialogs() {
  useSyncInheritance()
  const { dialog, inheritance } = useInheritanceStore()
  const close = () => showEnvironmentDialog(undefined)
  if (dialog === "compare") return <CompareDialog onClose={close} />
  return dialog === "base" && inheritance && <BaseDialog inheritance={inheritance} onClose={close} />
}

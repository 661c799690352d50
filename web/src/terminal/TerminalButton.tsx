import { SquareTerminal } from "lucide-react"
import type { Component } from "../api/types"
import { useHasRole } from "../store/permissions"
import { useInstanceState } from "../store/project"
import { openTerminal } from "../store/terminals"
import { useWorkspace } from "../store/workspace"
import { IconButton } from "../ui/IconButton"

const SERVER = "server"

/** Shown to an admin, on a deployed instance that gives or takes a server. */
export function TerminalButton({ id, component }: { id: string; component: Component | undefined }) {
  const state = useInstanceState(id)
  const isAdmin = useHasRole("admin")
  const hasServer = useWorkspace(({ library: { entities } }) =>
    [...Object.values(component?.inputs ?? {}), ...Object.values(component?.outputs ?? {})].some(
      ({ entity }) => entity === SERVER || entities.get(entity)?.extends?.includes(SERVER),
    ),
  )
  if (!isAdmin || !hasServer || !state || state.status === "not_created") return null
  return (
    <IconButton
      icon={SquareTerminal}
      className="icon-button nodrag nokey"
      label={`Open a terminal on ${state.name}`}
      onClick={() => openTerminal({ key: id, title: state.name })}
      onDoubleClick={(event) => event.stopPropagation()}
    />
  )
}

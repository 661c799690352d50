import type { NodeProps } from "@xyflow/react"
import { ArrowUpRight } from "lucide-react"
import { findShared, refTo, sourceOf } from "../../model/wires"
import type { RemoteNode } from "../../store/canvas"
import { useSharedOutputs } from "../../store/shared"
import { navigateToProject, useWorkspace } from "../../store/workspace"
import { IconButton } from "../../ui/IconButton"
import { PortRow } from "../cards/Ports"
import { useRemeasure } from "../cards/useRemeasure"
import "./remote-card.css"

/** A card of another project, with the outputs that it shares. It leads there if the user may see that project. */
export function RemoteCard({ id, data }: NodeProps<RemoteNode>) {
  const { project = "", instanceId } = refTo(id)
  const shared = useSharedOutputs()
  const mayOpen = useWorkspace(({ projects }) => projects.includes(project))
  const offered = shared.filter((output) => sourceOf(output) === id)
  const names = [...new Set([...data.wired, ...offered.map(({ output }) => output)])]
  useRemeasure(id, names.join())
  const open = () => navigateToProject(project)
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: the button in its head does the same
    <div className="remote-card" data-remote={id} onDoubleClick={mayOpen ? open : undefined}>
      <div className="remote-card-head">
        <div className="titles">
          <strong className="truncate">{instanceId}</strong>
          <code className="truncate">
            {offered.some(({ hasValue }) => !hasValue) ? "not created in" : "from"} {project}
          </code>
        </div>
        {mayOpen && (
          <IconButton icon={ArrowUpRight} className="icon-button nokey" label={`Open ${project}`} onClick={open} />
        )}
      </div>
      <ul className="ports-out" aria-label="Shared outputs">
        {names.map((name) => {
          const output = findShared(offered, id, name)
          const spec = { entity: output?.entity ?? "", multiple: output?.multiple ?? false }
          return <PortRow key={name} port={{ id, side: "outputs", name }} spec={spec} />
        })}
      </ul>
    </div>
  )
}

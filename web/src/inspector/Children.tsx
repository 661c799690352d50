import { memo } from "react"
import { instanceStatus } from "../model/status"
import { useInstanceState, useProject } from "../store/project"
import { selectInstance } from "../store/selection"
import { Status } from "../ui/Status"

const Child = memo(function Child({ parent, id }: { parent: string; id: string }) {
  return (
    <li>
      <button type="button" className="child" onClick={() => selectInstance(id)}>
        <span className="truncate">{id.slice(parent.length + 1)}</span>
        <Status {...instanceStatus(useInstanceState(id))} />
      </button>
    </li>
  )
})

export function Children({ parent }: { parent: string }) {
  const keys = useProject((project) => project.children.get(parent))
  if (!keys) return <p className="muted">It has no children yet.</p>
  return (
    <ul className="children" aria-label="Children">
      {keys.map((key) => (
        <Child key={key} parent={parent} id={key} />
      ))}
    </ul>
  )
}

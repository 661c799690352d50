import { memo } from "react"
import { useShallow } from "zustand/react/shallow"
import { standing } from "../model/status"
import { select } from "../store/board"
import { useInstanceState, useProject } from "../store/project"
import { Status } from "../ui/Status"

const Child = memo(function Child({ parent, id }: { parent: string; id: string }) {
  const state = useInstanceState(id)
  return (
    <li>
      <button
        type="button"
        className="child"
        data-key={id}
        data-status={state?.status}
        onClick={(event) => {
          // A click that reached the card would pick the composite itself.
          event.stopPropagation()
          select(id)
        }}
      >
        <span className="clip">{id.slice(parent.length + 1)}</span>
        <Status {...standing(state)} />
      </button>
    </li>
  )
})

/** A composite's children with their states, in at most `limit` rows. Each opens in the inspector. */
export function Children({ parent, limit = Infinity }: { parent: string; limit?: number }) {
  const keys = useProject(useShallow((project) => project.children.get(parent) ?? []))
  if (keys.length === 0) return null
  const shown = keys.length > limit ? keys.slice(0, limit - 1) : keys
  return (
    <ul className="children" aria-label="Children">
      {shown.map((key) => (
        <Child key={key} parent={parent} id={key} />
      ))}
      {shown !== keys && <li className="child muted">and {keys.length - shown.length} more</li>}
    </ul>
  )
}

import { memo } from "react"
import { groupBy } from "../model/group"
import { standing } from "../model/status"
import { select } from "../store/board"
import { useInstanceState, useProject } from "../store/project"
import { ToneIcon } from "../ui/Status"
import { CHILD_ROWS } from "./drawing"

const COPIES_IN_A_ROW = 6

const Light = memo(function Light({ id }: { id: string }) {
  const state = useInstanceState(id)
  const { tone, label } = standing(state)
  return (
    <button
      type="button"
      className="light-button"
      title={`${id}: ${label}`}
      data-key={id}
      data-status={state?.status}
      data-tone={tone}
      onClick={(event) => {
        // A click that reached the card would pick the composite itself.
        event.stopPropagation()
        select(id)
      }}
    >
      <ToneIcon tone={tone} />
    </button>
  )
})

const upTo = <T,>(items: T[], limit: number) => (items.length > limit ? items.slice(0, limit - 1) : items)

/** A composite's children on its card: a row for each name, with a light for each `forEach` copy. */
export function ChildLights({ parent }: { parent: string }) {
  const keys = useProject((project) => project.children.get(parent))
  if (!keys) return null
  const rows = [...groupBy(keys, (key) => key.slice(parent.length + 1).split(".")[0])]
  const shown = upTo(rows, CHILD_ROWS)
  return (
    <ul className="lights" aria-label="Children">
      {shown.map(([name, copies]) => {
        const lit = upTo(copies, COPIES_IN_A_ROW)
        return (
          <li key={name}>
            <span className="clip">{name}</span>
            {lit.map((key) => (
              <Light key={key} id={key} />
            ))}
            {lit !== copies && <span>+{copies.length - lit.length}</span>}
          </li>
        )
      })}
      {shown !== rows && <li>and {rows.length - shown.length} more</li>}
    </ul>
  )
}

import { memo } from "react"
import { groupBy } from "../../model/groupBy"
import { instanceStatus } from "../../model/status"
import { useInstanceState, useProject } from "../../store/project"
import { selectInstance } from "../../store/selection"
import { ToneIcon } from "../../ui/Status"
import { MAX_CHILD_ROWS } from "./size"

const COPIES_IN_A_ROW = 6

const ChildStatusButton = memo(function ChildStatusButton({ id }: { id: string }) {
  const state = useInstanceState(id)
  const { tone, label } = instanceStatus(state)
  return (
    <button
      type="button"
      className="child-status-button"
      title={`${id}: ${label}`}
      data-key={id}
      data-status={state?.status}
      data-tone={tone}
      onClick={(event) => {
        // If the click bubbled to the card, it would select the composite instead of the child.
        event.stopPropagation()
        selectInstance(id)
      }}
    >
      <ToneIcon tone={tone} />
    </button>
  )
})

const truncate = <T,>(items: T[], limit: number) => (items.length > limit ? items.slice(0, limit - 1) : items)

/** A composite's children on its card: a row for each name, with a status icon for each `forEach` copy. */
export function ChildStatuses({ parent }: { parent: string }) {
  const keys = useProject((project) => project.children.get(parent))
  if (!keys) return null
  const rows = [...groupBy(keys, (key) => key.slice(parent.length + 1).split(".")[0])]
  const shown = truncate(rows, MAX_CHILD_ROWS)
  return (
    <ul className="child-statuses" aria-label="Children">
      {shown.map(([name, copies]) => {
        const shownCopies = truncate(copies, COPIES_IN_A_ROW)
        return (
          <li key={name}>
            <span className="truncate">{name}</span>
            {shownCopies.map((key) => (
              <ChildStatusButton key={key} id={key} />
            ))}
            {shownCopies !== copies && <span>+{copies.length - shownCopies.length}</span>}
          </li>
        )
      })}
      {shown !== rows && <li>and {rows.length - shown.length} more</li>}
    </ul>
  )
}

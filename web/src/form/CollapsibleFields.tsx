import { ChevronDown, ChevronUp } from "lucide-react"
import { Fragment, type ReactNode, useState } from "react"
import { pluralize } from "../model/text"

type FieldEntry = {
  name: string
  /** Searched together with the name. */
  about?: string | null | undefined
  /** Keeps the field visible: it is required, set or wired, or has a problem. */
  important: boolean
  node: ReactNode
}

/** A form of up to this many fields shows them all, in their own order. */
const COLLAPSE_ABOVE = 12

const wordsOf = (text: string) => text.toLowerCase().replace(/[_-]/g, " ")

/** Shows the important fields. With more than `collapseAbove` in all, the rest are behind a button. */
export function CollapsibleFields({
  entries,
  collapseAbove = COLLAPSE_ABOVE,
  label,
}: {
  entries: FieldEntry[]
  collapseAbove?: number
  label: string
}) {
  const importantNames = () => new Set(entries.filter(({ important }) => important).map(({ name }) => name))
  // Fields must not jump while they are edited: an emptied one stays pinned, and a filled one stays in the open list.
  const [pinned, setPinned] = useState(importantNames)
  const [search, setSearch] = useState<string>()
  const open = search !== undefined
  if (!open && entries.some(({ name, important }) => important && !pinned.has(name)))
    setPinned(new Set([...pinned, ...importantNames()]))
  const show = (shown: FieldEntry[]) => shown.map(({ name, node }) => <Fragment key={name}>{node}</Fragment>)
  const rest = entries.length > collapseAbove ? entries.filter(({ name }) => !pinned.has(name)) : []
  const words = wordsOf(search ?? "").split(/\s+/)
  const has = (text: string) => words.every((word) => wordsOf(text).includes(word))
  const named = rest.filter(({ name }) => has(name))
  const found = [...named, ...rest.filter(({ name, about }) => !has(name) && has(`${name} ${about ?? ""}`))]
  return (
    <>
      {show(entries.filter((entry) => !rest.includes(entry)))}
      {rest.length > 0 && (
        <button
          type="button"
          className="button quiet more"
          aria-expanded={open}
          onClick={() => setSearch(open ? undefined : "")}
        >
          {open ? <ChevronUp /> : <ChevronDown />} {pluralize(rest.length, "more field")}
          <span className="sr-only"> of {label}</span>
        </button>
      )}
      {open && rest.length > 5 && (
        <input
          type="search"
          className="input"
          aria-label={`Search ${label}`}
          placeholder="Search these fields…"
          value={search}
          onChange={(event) => setSearch(event.target.value)}
        />
      )}
      {open && show(found)}
      {open && rest.length > 0 && found.length === 0 && <p className="field-notes">No such field.</p>}
    </>
  )
}

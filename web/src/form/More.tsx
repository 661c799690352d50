import { ChevronDown, ChevronUp } from "lucide-react"
import { Fragment, type ReactNode, useState } from "react"
import { count } from "../model/values"

export type Entry = {
  name: string
  /** What a search looks through, beside the name. */
  about?: string | null | undefined
  /** It is required, set, wired or at fault. */
  matters: boolean
  node: ReactNode
}

/** A form of up to this many fields shows them all, in their own order. */
const FEW_FIELDS = 12

const wordsOf = (text: string) => text.toLowerCase().replace(/[_-]/g, " ")

/** The fields that matter, and the rest behind a button if there are more than `few` in all. */
export function More({ entries, few = FEW_FIELDS, label }: { entries: Entry[]; few?: number; label: string }) {
  const mattering = () => new Set(entries.filter(({ matters }) => matters).map(({ name }) => name))
  // A field stays where it is while it is worked on: one that is emptied stays up, and one that is filled stays down.
  const [above, setAbove] = useState(mattering)
  const [search, setSearch] = useState<string>()
  const open = search !== undefined
  if (!open && entries.some(({ name, matters }) => matters && !above.has(name)))
    setAbove(new Set([...above, ...mattering()]))
  const show = (shown: Entry[]) => shown.map(({ name, node }) => <Fragment key={name}>{node}</Fragment>)
  const rest = entries.length > few ? entries.filter(({ name }) => !above.has(name)) : []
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
          {open ? <ChevronUp /> : <ChevronDown />} {count(rest.length, "more field")}
          <span className="unseen"> of {label}</span>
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

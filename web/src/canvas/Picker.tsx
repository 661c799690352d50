import { Command } from "cmdk"
import { Search } from "lucide-react"
import { type ReactNode, useMemo, useState } from "react"
import { flushSync } from "react-dom"
import { groupBy } from "../model/group"
import { type Searchable, searcher } from "../model/search"
import { selectedIds } from "../store/board"
import { Modal } from "../ui/Modal"
import { focusCard } from "./desk"
import { closePicker } from "./pickers"
import "./palette.css"

export type Choice = Searchable & { key: string; icon: ReactNode; aside?: ReactNode; pick: () => void }

const MOST_SHOWN = 100
/** Rows are most of what a key costs, and nobody reads far into a plugin's types. */
const MOST_MINOR = 30

/** Closes the dialog at once, so that the focus is free to go back to the selected card. */
export function leavePicker() {
  flushSync(closePicker)
  const [id] = selectedIds()
  if (id !== undefined) focusCard(id, 0)
}

type Props = { title: string; placeholder: string; empty: string; choices: Choice[]; start?: string }

/** A list to search and pick from. */
export function Picker({ title, placeholder, empty, choices, start = "" }: Props) {
  const [search, setSearch] = useState(start)
  const found = useMemo(() => searcher(choices), [choices])(search)
  let minors = 0
  const shown = found.filter(({ minor }) => !minor || ++minors <= MOST_MINOR).slice(0, MOST_SHOWN)
  return (
    <Modal title={title} look="palette" onClose={leavePicker}>
      <Command label={title} shouldFilter={false} loop>
        <div className="palette-search">
          <Search />
          <Command.Input placeholder={placeholder} value={search} onValueChange={setSearch} />
          <kbd>Esc</kbd>
        </div>
        <Command.List label="Matches">
          <Command.Empty>{empty}</Command.Empty>
          {[...groupBy(shown, (choice) => choice.group)].map(([group, members]) => (
            <Command.Group key={group} heading={group}>
              {members.map((choice) => (
                <Command.Item
                  key={choice.key}
                  value={choice.key}
                  onSelect={() => {
                    leavePicker()
                    choice.pick()
                  }}
                >
                  {choice.icon}
                  <div className="titles">
                    <strong className="clip">{choice.title}</strong>
                    {choice.about && <span className="clip">{choice.about}</span>}
                  </div>
                  {choice.code && <code>{choice.code}</code>}
                  {choice.aside}
                </Command.Item>
              ))}
            </Command.Group>
          ))}
        </Command.List>
        {found.length > shown.length && (
          <p className="palette-more">{found.length - shown.length} more. Type to narrow the list.</p>
        )}
      </Command>
    </Modal>
  )
}

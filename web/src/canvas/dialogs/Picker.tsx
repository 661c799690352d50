import { Command } from "cmdk"
import { Search } from "lucide-react"
import { type ReactNode, useMemo, useState } from "react"
import { groupBy } from "../../model/groupBy"
import { createSearch, type Searchable } from "../../model/search"
import { Modal } from "../../ui/Modal"
import { closeDialogAndRefocus } from "./store"
import "./palette.css"

export type Choice = Searchable & { key: string; icon: ReactNode; aside?: ReactNode; pick: () => void }

const MAX_RESULTS = 100
/** Rendering rows is most of a keystroke's cost, and nobody reads far into a plugin's types. */
const MAX_LOW_PRIORITY = 30

type Props = { title: string; placeholder: string; empty: string; choices: Choice[]; start?: string }

/** A modal list with a search field. */
export function Picker({ title, placeholder, empty, choices, start = "" }: Props) {
  const [search, setSearch] = useState(start)
  const found = useMemo(() => createSearch(choices), [choices])(search)
  let lowPriorityCount = 0
  const shown = found
    .filter(({ lowPriority }) => !lowPriority || ++lowPriorityCount <= MAX_LOW_PRIORITY)
    .slice(0, MAX_RESULTS)
  return (
    <Modal title={title} variant="palette" onClose={closeDialogAndRefocus}>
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
                    closeDialogAndRefocus()
                    choice.pick()
                  }}
                >
                  {choice.icon}
                  <div className="titles">
                    <strong className="truncate">{choice.title}</strong>
                    {choice.about && <span className="truncate">{choice.about}</span>}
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

import { Command } from "cmdk"
import { Search } from "lucide-react"
import { type ReactNode, useState } from "react"
import { flushSync } from "react-dom"
import { groupBy } from "../model/group"
import { selectedIds } from "../store/board"
import { Modal } from "../ui/Modal"
import { focusCard } from "./desk"
import { closePicker } from "./pickers"
import "./palette.css"

export type Choice = {
  key: string
  group: string
  icon: ReactNode
  title: string
  about?: string | null | undefined
  /** A type or a key. It is searched like the title. */
  code?: string
  aside?: ReactNode
  pick: () => void
}

const MOST_SHOWN = 100

/** Every word must be there. A match in the title or the code comes before one in the rest. */
function score({ title, code = "", group, about }: Choice, search: string): number {
  const has = (text: string) => search.split(/\s+/).every((word) => text.toLowerCase().includes(word))
  if ([title, code].some((name) => name && name.toLowerCase() === search)) return 3
  if (has(`${title} ${code}`)) return 2
  return has(`${title} ${code} ${group} ${about ?? ""}`) ? 1 : 0
}

/** Closes the dialog at once, so that the focus is free to go back to the selected card. */
export function leavePicker() {
  flushSync(closePicker)
  const [id] = selectedIds()
  if (id !== undefined) focusCard(id, 0)
}

type Props = { title: string; placeholder: string; empty: string; choices: Choice[] }

/** A list to search and pick from. */
export function Picker({ title, placeholder, empty, choices }: Props) {
  const [search, setSearch] = useState("")
  const wanted = search.trim().toLowerCase()
  const ranked = groupBy(choices, (choice) => score(choice, wanted))
  const found = [3, 2, 1].flatMap((rank) => ranked.get(rank) ?? [])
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
          {[...groupBy(found.slice(0, MOST_SHOWN), (choice) => choice.group)].map(([group, members]) => (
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
        {found.length > MOST_SHOWN && (
          <p className="palette-more">{found.length - MOST_SHOWN} more. Type to narrow the list.</p>
        )}
      </Command>
    </Modal>
  )
}

import { Plus, X } from "lucide-react"
import { use } from "react"
import type { Instance } from "../api/types"
import { ReadOnlyContext } from "../form/contexts"
import { DraftInput } from "../form/DraftInput"
import { Field } from "../form/Field"
import { cyclicEnds } from "../model/wires"
import { useOpenProject, useProject } from "../store/project"
import { IconButton } from "../ui/IconButton"
import { Menu, MenuItem } from "../ui/Menu"

type Props = { instance: Instance }

const TEXT = { type: "string" }

export function NameField({ instance: { id, name } }: Props) {
  const { edit } = useOpenProject()
  const rename = (next: unknown) => edit({ [id]: { name: next ?? null } })
  return <Field label="Name" path="name" schema={TEXT} value={name} problems={[]} onChange={rename} />
}

export function IdField({ instance }: Props) {
  const { store, rename } = useOpenProject()
  const { id } = instance
  function change(to: string) {
    const { instances, states } = store.getState()
    if (!instances?.has(id)) return
    if (!/^[\w-]{1,64}$/.test(to)) throw new Error("An id is 1 to 64 of A-Z a-z 0-9 _ -.")
    if (instances.has(to) || states.get(to)?.orphaned) throw new Error(`The id “${to}” is taken.`)
    rename(id, to)
  }
  return (
    <div className="field">
      <div className="field-head">
        <label htmlFor="instance-id">Id</label>
      </div>
      <DraftInput id="instance-id" value={id} onCommit={change} />
      <p className="field-notes">
        Its wires and secrets follow a new id at once, and what is deployed at the next update.
      </p>
    </div>
  )
}

export function DependsOnField({ instance: { id, dependsOn = [] } }: Props) {
  const { edit } = useOpenProject()
  const instances = useProject((project) => project.instances)
  const readOnly = use(ReadOnlyContext)
  if (!instances || (readOnly && dependsOn.length === 0)) return null
  const cyclic = cyclicEnds(instances, { id, side: "inputs", name: "" })
  const others = [...instances.values()].filter((other) => !cyclic.has(other.id) && !dependsOn.includes(other.id))
  const set = (ids: string[]) => edit({ [id]: { dependsOn: ids.length ? ids : null } })
  // Not a `select`, whose arrow keys pick each entry that they pass.
  const addButton = (
    <button type="button" className="button">
      <Plus /> Add a card that must come first
    </button>
  )
  return (
    <div className="field">
      <div className="field-head">
        <span>Depends on</span>
      </div>
      {dependsOn.map((other) => (
        <div key={other} className="wire-row">
          <code className="truncate">{other}</code>
          {!readOnly && (
            <IconButton
              icon={X}
              label={`Stop depending on ${other}`}
              onClick={() => set(dependsOn.filter((kept) => kept !== other))}
            />
          )}
        </div>
      ))}
      {!readOnly && (
        <Menu trigger={addButton} align="start">
          {others.map((other) => (
            <MenuItem key={other.id} onSelect={() => set([...dependsOn, other.id])}>
              {other.name === other.id ? other.id : `${other.name} (${other.id})`}
            </MenuItem>
          ))}
          {others.length === 0 && <MenuItem disabled>No other card can come first</MenuItem>}
        </Menu>
      )}
    </div>
  )
}

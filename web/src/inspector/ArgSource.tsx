import { Cable } from "lucide-react"
import { type FormEvent, useState } from "react"
import { barredFrom } from "../model/wires"
import { useOpenProject, useProject } from "../store/project"
import { useLibrary } from "../store/workspace"

type Props = { id: string; arg: string; label: string }

function Picker({ id, arg, label, onClose }: Props & { onClose: () => void }) {
  const { edit } = useOpenProject()
  const { components } = useLibrary()
  const instances = useProject((project) => project.instances)
  const [picked, setPicked] = useState<{ card?: string; output?: string }>({})
  const [path, setPath] = useState("")
  if (!instances) return null
  const outputsOf = (type = "") => Object.keys(components.get(type)?.outputs ?? {})
  const barred = barredFrom(instances, { id, side: "inputs", name: arg })
  const cards = [...instances.values()].filter((card) => !barred.has(card.id) && outputsOf(card.type).length > 0)
  const card = cards.find((card) => card.id === picked.card) ?? cards[0]
  const outputs = outputsOf(card?.type)
  const output = outputs.find((name) => name === picked.output) ?? outputs[0]

  function connect(event: FormEvent) {
    event.preventDefault()
    const source = { instanceId: card?.id, output, path: path.trim() || null }
    // An arg cannot have both a value and a wire.
    edit({ [id]: { args: { [arg]: null }, argsFrom: { [arg]: source } } })
    onClose()
  }

  return (
    <form className="field-parts" aria-label={`Source of ${label}`} onSubmit={connect}>
      {card ? (
        <>
          <label className="field">
            Card
            <select className="input" value={card.id} onChange={(event) => setPicked({ card: event.target.value })}>
              {cards.map(({ id, name }) => (
                <option key={id} value={id}>
                  {name === id ? id : `${name} (${id})`}
                </option>
              ))}
            </select>
          </label>
          <label className="field">
            Output
            <select
              className="input"
              value={output}
              onChange={(event) => setPicked({ card: card.id, output: event.target.value })}
            >
              {outputs.map((name) => (
                <option key={name}>{name}</option>
              ))}
            </select>
          </label>
          <label className="field">
            Path in the output
            <input
              className="input"
              value={path}
              placeholder="Optional, such as address"
              spellCheck={false}
              onChange={(event) => setPath(event.target.value)}
            />
          </label>
        </>
      ) : (
        <p className="muted">No card has an output that this one can take without closing a cycle.</p>
      )}
      <div className="row">
        <button type="submit" className="button primary" disabled={!card}>
          Connect
        </button>
        <button type="button" className="button" onClick={onClose}>
          Cancel
        </button>
      </div>
    </form>
  )
}

/** Draws an `argsFrom` wire, which has no port to drag to. */
export function ArgSource(props: Props) {
  const [open, setOpen] = useState(false)
  if (open) return <Picker {...props} onClose={() => setOpen(false)} />
  return (
    <button
      type="button"
      className="button quiet arg-source"
      aria-label={`Take from a card: ${props.label}`}
      onClick={() => setOpen(true)}
    >
      <Cable /> Take from a card
    </button>
  )
}

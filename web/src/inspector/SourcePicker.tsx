import { Cable } from "lucide-react"
import { type FormEvent, use, useState } from "react"
import type { Instance } from "../api/types"
import { ReadOnlyContext } from "../form/contexts"
import { groupBy } from "../model/groupBy"
import type { JsonObject } from "../model/json"
import { cyclicEnds, refTo, sourceOf } from "../model/wires"
import { useLibrary } from "../store/library"
import { useProject } from "../store/project"
import { useSharedOutputs } from "../store/shared"

type Props = { id: string; label: string; secret?: boolean; onPick: (source: JsonObject) => void; onClose: () => void }

/** Picks the output, or the part of one, that an arg or a secret takes. */
export function SourcePicker({ id, label, secret, onPick, onClose }: Props) {
  const { components } = useLibrary()
  const instances = useProject((project) => project.instances)
  const [picked, setPicked] = useState<{ card?: string; output?: string }>({})
  const [path, setPath] = useState("")
  const shared = useSharedOutputs()
  if (!instances) return null
  const outputsOf = (type = "") => Object.keys(components.get(type)?.outputs ?? {})
  const cyclic = cyclicEnds(instances, { id, side: "inputs", name: "" })
  const cards = [
    ...[...instances.values()].map(({ id, name, type }) => ({ id, name, outputs: outputsOf(type) })),
    ...[...groupBy(shared, sourceOf)].map(([id, all]) => ({ id, name: id, outputs: all.map(({ output }) => output) })),
  ].filter((card) => !cyclic.has(card.id) && card.outputs.length > 0)
  const card = cards.find((card) => card.id === picked.card) ?? cards[0]
  const outputs = card?.outputs ?? []
  // An id is what an arg most often takes, and never what a secret does.
  const likely = outputs.includes("id") ? (secret ? undefined : "id") : outputs[0]
  const output = outputs.find((name) => name === picked.output) ?? likely

  function connect(event: FormEvent) {
    event.preventDefault()
    onPick({ project: null, ...refTo(card?.id ?? ""), output, path: path.trim() || null })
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
              value={output ?? ""}
              onChange={(event) => setPicked({ card: card.id, output: event.target.value })}
            >
              {!output && <option value="">Choose one</option>}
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
        <button type="submit" className="button primary" disabled={!output}>
          Connect
        </button>
        <button type="button" className="button" onClick={onClose}>
          Cancel
        </button>
      </div>
    </form>
  )
}

type RowProps = {
  source: NonNullable<Instance["secretsFrom"]>[string]
  into?: string
  onDisconnect: (() => void) | undefined
}

/** Shows the output or environment variable that a value is wired from. */
export function SourceRow({ source, into, onDisconnect }: RowProps) {
  const readOnly = use(ReadOnlyContext)
  const from =
    "env" in source ? `$${source.env}` : [sourceOf(source), source.output, source.path].filter(Boolean).join(".")
  return (
    <div className="wire-row">
      <Cable />
      <code className="truncate">{into ? `${into} ← ${from}` : from}</code>
      {onDisconnect && !readOnly && (
        <button type="button" className="button quiet" onClick={onDisconnect}>
          Disconnect
        </button>
      )}
    </div>
  )
}

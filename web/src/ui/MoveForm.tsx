import { useId, useState } from "react"
import type { Moved } from "../api/types"
import { Callout, ErrorCallout } from "./Callout"
import { InlineCodeText } from "./InlineCodeText"

type Props = {
  lead: string
  label: string
  action: string
  /** The names that the field offers. */
  suggestions?: string[]
  send: (to: string, dryRun: boolean) => Promise<Moved>
  onDone: (moved: Moved) => Promise<void>
  onCancel: () => void
}

function consequences({ shared, unshared, followers, notes }: Moved): string[] {
  const sharing = (verb: string) => (it: Moved["shared"][number]) =>
    `\`${it.project}/${it.instanceId}.${it.output}\` ${verb} ${it.with}.`
  return [
    "No object is made, changed or restarted.",
    ...shared.map(sharing("is shared with")),
    ...unshared.map(sharing("is no longer shared with")),
    ...followers.map((project) => `The project ${project} follows.`),
    ...notes,
  ]
}

/** Asks for a project's name, shows what the move or the rename would do, and only then offers to do it. */
export function MoveForm({ lead, label, action, suggestions = [], send, onDone, onCancel }: Props) {
  const list = useId()
  const [typed, setTyped] = useState("")
  const [answer, setAnswer] = useState<Moved>()
  const [error, setError] = useState<unknown>()
  const [busy, setBusy] = useState(false)
  const to = typed.trim()
  const preview = answer?.to === to ? answer : undefined

  async function submit() {
    setBusy(true)
    setError(undefined)
    try {
      if (preview) await onDone(await send(to, false))
      else setAnswer(await send(to, true))
    } catch (refusal) {
      setAnswer(undefined)
      setError(refusal)
    }
    setBusy(false)
  }

  return (
    <form
      onSubmit={(event) => {
        event.preventDefault()
        if (!busy) submit()
      }}
    >
      <div className="modal-body">
        <p className="muted">{lead}</p>
        <label className="labelled">
          {label}
          <input
            className="input"
            required
            autoComplete="off"
            spellCheck={false}
            list={list}
            value={typed}
            onChange={(event) => setTyped(event.target.value)}
          />
        </label>
        <datalist id={list}>
          {suggestions.map((name) => (
            <option key={name} value={name} />
          ))}
        </datalist>
        <div aria-live="polite">
          {preview && (
            <Callout tone="idle">
              {consequences(preview).map((text) => (
                <span key={text}>
                  <InlineCodeText text={text} />
                </span>
              ))}
            </Callout>
          )}
        </div>
        {error !== undefined && <ErrorCallout error={error} />}
      </div>
      <div className="modal-foot">
        <button type="button" className="button" onClick={onCancel}>
          Cancel
        </button>
        <button type="submit" className="button primary" aria-disabled={busy}>
          {preview ? action : "Review"}
        </button>
      </div>
    </form>
  )
}

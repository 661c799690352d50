import { Cable, DollarSign, RefreshCw, WrapText } from "lucide-react"
import { useCallback, useId, useState } from "react"
import { api } from "../api/client"
import type { Instance, Problem, SecretSpec } from "../api/types"
import { FieldProblems, problemsAt } from "../form/Field"
import { type JsonObject, own } from "../model/json"
import { fieldPath, humanize } from "../model/values"
import { report } from "../store/notices"
import { useInstance, useInstanceState, useOpenProject, useProject } from "../store/project"
import { AskForm } from "../ui/AskForm"
import { Failure } from "../ui/Callout"
import { IconButton } from "../ui/IconButton"
import { useFetched } from "../ui/useFetched"
import { SourcePicker, SourceRow } from "./SourcePicker"

type Sources = Instance["secretsFrom"]
type Mode = "line" | "lines" | "card" | "variable"

type FieldProps = {
  id: string
  name: string
  spec: SecretSpec
  stored: "set" | "unset"
  /** Where the blueprint takes it from, in place of the secrets file. */
  source: NonNullable<Sources>[string] | undefined
  problems: Problem[]
  onSaved: () => void
}

function SecretField({ id, name, spec, stored, source, problems, onSaved }: FieldProps) {
  const { name: project, edit } = useOpenProject()
  const editable = useInstance(id) !== undefined
  const deployed = useInstanceState(id)?.status === "created"
  const control = useId()
  const [draft, setDraft] = useState("")
  const [mode, setMode] = useState<Mode>("line")
  const [note, setNote] = useState<string>()
  const label = spec.title ?? humanize(name)
  const generated = deployed ? "Generated" : "Generated on first use"
  const unset = spec.generate ? generated : spec.optional ? "Not set" : "Required"

  function reset() {
    setDraft("")
    setMode("line")
  }
  const save = (value: string | null) =>
    api
      .setSecrets(project, id, { [name]: value })
      .then(reset)
      .then(onSaved, report)
  const rotate = () =>
    api.rotate(project, id, name).then(() => setNote("Rotated. The new value counts from the next update."), report)
  function takeFrom(from: JsonObject | null) {
    edit({ [id]: { secretsFrom: { [name]: from } } })
    reset()
  }
  const toggle = (to: Mode) => ({ "aria-pressed": mode === to, onClick: () => setMode(mode === to ? "line" : to) })
  const shared = {
    id: control,
    className: "input",
    spellCheck: false,
    placeholder: stored === "set" ? "Set. Type to replace it" : unset,
    value: draft,
    onChange: (event: { target: { value: string } }) => setDraft(event.target.value),
  }
  const typed = !source && (mode === "line" || mode === "lines")
  return (
    <div className="field">
      <div className="field-head">
        {typed ? <label htmlFor={control}>{label}</label> : <span>{label}</span>}
        {!source && spec.generate && stored === "unset" && deployed && (
          <IconButton icon={RefreshCw} label={`Rotate ${label}`} onClick={rotate} />
        )}
        {!source && <IconButton icon={WrapText} label={`Several lines: ${label}`} {...toggle("lines")} />}
        {!source && editable && (
          <>
            <IconButton icon={DollarSign} label={`Take from a variable: ${label}`} {...toggle("variable")} />
            <IconButton icon={Cable} label={`Take from a card: ${label}`} {...toggle("card")} />
          </>
        )}
      </div>
      {source && <SourceRow source={source} onCut={editable ? () => takeFrom(null) : undefined} />}
      {!source && mode === "card" && <SourcePicker id={id} label={label} onPick={takeFrom} onClose={reset} />}
      {!source && mode === "variable" && (
        <AskForm label="Environment variable" action="Use" onSubmit={async (env) => takeFrom({ env: env.trim() })} />
      )}
      {typed && (
        <form
          className="row"
          onSubmit={(event) => {
            event.preventDefault()
            if (draft) save(draft)
          }}
        >
          {mode === "lines" ? (
            <textarea {...shared} rows={4} autoComplete="off" data-secret />
          ) : (
            <input
              {...shared}
              type="password"
              autoComplete="new-password"
              onPaste={(event) => {
                // A password field drops line breaks, which would spoil a pasted key. The draft keeps them.
                const text = event.clipboardData.getData("text")
                if (!text.trim().includes("\n")) return
                event.preventDefault()
                setDraft(text)
              }}
            />
          )}
          {draft && (
            <button type="submit" className="button primary">
              Save
            </button>
          )}
          {!draft && stored === "set" && (
            <button type="button" className="button" onClick={() => save(null)}>
              Remove
            </button>
          )}
        </form>
      )}
      <div className="field-notes">
        <FieldProblems problems={problems} />
        {note && <p role="status">{note}</p>}
        {spec.description && <p>{spec.description}</p>}
      </div>
    </div>
  )
}

type Props = { id: string; specs: Record<string, SecretSpec>; sources: Sources; problems: Problem[] }

function SecretFields({ id, specs, sources, problems }: Props) {
  const { name: project, settled } = useOpenProject()
  const locked = useProject((live) => live.locked)
  const state = useInstanceState(id)
  const [writes, setWrites] = useState(0)
  const fetch = useCallback(() => settled().then(() => api.secrets(project, id)), [project, id, settled])
  // A secret that is set elsewhere shows as a reason gained or a problem gone.
  const { data: stored, error } = useFetched(
    fetch,
    [writes, locked, state?.outdated.length, state?.problems.length].join(),
  )
  return (
    <section>
      <h3>Secrets</h3>
      {error !== undefined && <Failure error={error} />}
      {Object.entries(specs).map(([name, spec]) => (
        <SecretField
          key={name}
          {...{ id, name, spec }}
          stored={stored?.includes(name) ? "set" : "unset"}
          source={own(sources, name)}
          problems={problemsAt(problems, fieldPath("secrets", name))}
          onSaved={() => setWrites((n) => n + 1)}
        />
      ))}
    </section>
  )
}

/** Write-only: the server tells which secrets are set, and never what they are. */
export const Secrets = (props: Props) => Object.keys(props.specs).length > 0 && <SecretFields {...props} />

import { Cable, DollarSign, RefreshCw, Trash2, WrapText } from "lucide-react"
import { use, useCallback, useId, useState } from "react"
import { api } from "../api/client"
import type { Instance, Problem, SecretSpec } from "../api/types"
import { ReadOnly } from "../form/DraftInput"
import { FieldProblems, problemsAt } from "../form/Field"
import { More } from "../form/More"
import { type JsonObject, own } from "../model/json"
import { fieldPath, humanize } from "../model/values"
import { report } from "../store/notices"
import { useInstance, useInstanceState, useOpenProject, useProject } from "../store/project"
import { AskForm } from "../ui/AskForm"
import { Failure } from "../ui/Callout"
import { IconButton } from "../ui/IconButton"
import { Prose } from "../ui/Prose"
import { useFetched } from "../ui/useFetched"
import { Confirm } from "./Confirm"
import { SecretInput } from "./SecretInput"
import { SourcePicker, SourceRow } from "./SourcePicker"

type Sources = Instance["secretsFrom"]
type Mode = "line" | "lines" | "card" | "variable"

const FEW_SECRETS = 6

type FieldProps = {
  id: string
  name: string
  spec: SecretSpec
  /** `unreadable` while the secrets are locked, say. */
  stored: "set" | "unset" | "loading" | "unreadable"
  /** Where the blueprint takes it from, in place of the secrets file. */
  source: NonNullable<Sources>[string] | undefined
  problems: Problem[]
  onSaved: () => void
}

function SecretField({ id, name, spec, stored, source, problems, onSaved }: FieldProps) {
  const { name: project, edit, inTurn } = useOpenProject()
  const editable = useInstance(id) !== undefined
  const deployed = useInstanceState(id)?.status === "created"
  const control = useId()
  const readOnly = use(ReadOnly)
  const [mode, setMode] = useState<Mode>("line")
  const [note, setNote] = useState<string>()
  const [asking, setAsking] = useState<"remove" | "rotate">()
  const label = spec.title ?? humanize(name)
  const generated = deployed ? "Generated" : "Generated on first use"
  const unset = spec.generate ? generated : spec.optional ? "Not set" : "Required"
  const status = { set: "Set", unset, loading: "", unreadable: "Not known: the secrets cannot be opened" }[stored]

  const reset = () => setMode("line")
  // In turn with the edits, so that it follows the card's id, and a plan waits for it.
  const save = (value: string | null) =>
    inTurn(id, (key) => api.setSecrets(project, key, { [name]: value })).then(onSaved)
  const rotate = () =>
    api.rotate(project, id, name).then(() => setNote("Rotated. The new value counts from the next update."), report)
  function takeFrom(from: JsonObject | null) {
    edit({ [id]: { secretsFrom: { [name]: from } } })
    reset()
  }
  const toggle = (to: Mode) => ({ "aria-pressed": mode === to, onClick: () => setMode(mode === to ? "line" : to) })
  if (readOnly) {
    return (
      <div className="field">
        <div className="field-head">
          <span>{label}</span>
          {!source && <span className="field-required">{status}</span>}
        </div>
        {source && <SourceRow source={source} onCut={undefined} />}
        <div className="field-notes">
          <FieldProblems problems={problems} />
        </div>
      </div>
    )
  }
  const typed = !source && (mode === "line" || mode === "lines")
  return (
    <div className="field">
      <div className="field-head">
        {typed ? <label htmlFor={control}>{label}</label> : <span>{label}</span>}
        {!source && spec.generate && stored === "unset" && deployed && (
          <IconButton icon={RefreshCw} label={`Rotate ${label}`} onClick={() => setAsking("rotate")} />
        )}
        {!source && stored === "set" && (
          <IconButton icon={Trash2} label={`Remove ${label}`} onClick={() => setAsking("remove")} />
        )}
        {!source && (
          <IconButton
            icon={WrapText}
            label={`Several lines: ${label}`}
            // Leaving the field would save its first line alone.
            onMouseDown={(event) => event.preventDefault()}
            {...toggle("lines")}
          />
        )}
        {!source && editable && (
          <>
            <IconButton icon={DollarSign} label={`Take from a variable: ${label}`} {...toggle("variable")} />
            <IconButton icon={Cable} label={`Take from a card: ${label}`} {...toggle("card")} />
          </>
        )}
      </div>
      {source && <SourceRow source={source} onCut={editable ? () => takeFrom(null) : undefined} />}
      {!source && mode === "card" && <SourcePicker id={id} label={label} secret onPick={takeFrom} onClose={reset} />}
      {!source && mode === "variable" && (
        <AskForm label="Environment variable" action="Use" onSubmit={async (env) => takeFrom({ env: env.trim() })} />
      )}
      {typed && (
        <SecretInput
          id={control}
          subject={`The secret “${label}” of ${id}`}
          placeholder={stored === "set" ? "Set. Type to replace it" : status}
          multiline={mode === "lines"}
          onSave={save}
        />
      )}
      {asking === "remove" && (
        <Confirm
          action="Remove"
          subject={label}
          onConfirm={() => save(null).catch(report)}
          onClose={() => setAsking(undefined)}
        >
          Its value is deleted from the secrets file.
        </Confirm>
      )}
      {asking === "rotate" && (
        <Confirm action="Rotate" subject={label} onConfirm={rotate} onClose={() => setAsking(undefined)}>
          The next update puts a new value in its place.
        </Confirm>
      )}
      <div className="field-notes">
        <FieldProblems problems={problems} />
        {note && <p role="status">{note}</p>}
        {spec.description && (
          <p>
            <Prose text={spec.description} />
          </p>
        )}
      </div>
    </div>
  )
}

type Props = { id: string; specs: Record<string, SecretSpec>; sources: Sources; problems: Problem[] }

function SecretFields({ id, specs, sources, problems }: Props) {
  const { name: project, settled } = useOpenProject()
  const changes = useProject((live) => `${live.snapshots} ${live.secretChanges}`)
  const [writes, setWrites] = useState(0)
  const fetch = useCallback(() => settled().then(() => api.secrets(project, id)), [project, id, settled])
  const { data: stored, error } = useFetched(fetch, `${writes} ${changes}`)
  return (
    <section>
      <h3>Secrets</h3>
      {error !== undefined && <Failure error={error} />}
      <More
        label="Secrets"
        few={FEW_SECRETS}
        entries={Object.entries(specs).map(([name, spec]) => ({
          name,
          about: spec.description,
          matters:
            !spec.optional ||
            Boolean(stored?.includes(name) || own(sources, name)) ||
            problemsAt(problems, fieldPath("secrets", name)).length > 0,
          node: (
            <SecretField
              {...{ id, name, spec }}
              stored={stored ? (stored.includes(name) ? "set" : "unset") : error ? "unreadable" : "loading"}
              source={own(sources, name)}
              problems={problemsAt(problems, fieldPath("secrets", name))}
              onSaved={() => setWrites((n) => n + 1)}
            />
          ),
        }))}
      />
    </section>
  )
}

/** Write-only: the server tells which secrets are set, and never what they are. */
export const Secrets = (props: Props) => Object.keys(props.specs).length > 0 && <SecretFields {...props} />

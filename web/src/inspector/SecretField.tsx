import { Cable, DollarSign, RefreshCw, Trash2, WrapText } from "lucide-react"
import { use, useId, useState } from "react"
import { api } from "../api/client"
import type { Instance, Problem, SecretSpec } from "../api/types"
import { ReadOnlyContext } from "../form/contexts"
import { FieldProblems } from "../form/FieldProblems"
import type { JsonObject } from "../model/json"
import { humanize } from "../model/text"
import { useCardUid, useInstance, useInstanceState, useOpenProject } from "../store/project"
import { notifyError } from "../store/toasts"
import { ConfirmDialog } from "../ui/ConfirmDialog"
import { IconButton } from "../ui/IconButton"
import { InlineCodeText } from "../ui/InlineCodeText"
import { PromptForm } from "../ui/PromptForm"
import { SecretInput } from "./SecretInput"
import { SourcePicker, SourceRow } from "./SourcePicker"

export type Sources = Instance["secretsFrom"]
type Mode = "line" | "lines" | "card" | "variable"

type FieldProps = {
  id: string
  name: string
  spec: SecretSpec
  /** `unreadable` while the secrets are locked, say. */
  stored: "set" | "unset" | "loading" | "unreadable"
  /** The wire or environment variable that supplies the secret, in place of the secrets file. */
  source: NonNullable<Sources>[string] | undefined
  problems: Problem[]
  onSaved: () => void
}

export function SecretField({ id, name, spec, stored, source, problems, onSaved }: FieldProps) {
  const { name: project, edit, enqueue } = useOpenProject()
  const uid = useCardUid(id)
  const editable = useInstance(id) !== undefined
  const deployed = useInstanceState(id)?.status === "created"
  const control = useId()
  const readOnly = use(ReadOnlyContext)
  const [mode, setMode] = useState<Mode>("line")
  const [note, setNote] = useState<string>()
  const [confirming, setConfirming] = useState<"remove" | "rotate">()
  const label = spec.title ?? humanize(name)
  const generated = deployed ? "Generated" : "Generated on first use"
  const unset = spec.generate ? generated : spec.optional ? "Not set" : "Required"
  const status = { set: "Set", unset, loading: "", unreadable: "Not known: the secrets cannot be opened" }[stored]

  const reset = () => setMode("line")
  // Queued behind the edits, so that a new card exists by then, and a plan waits for it.
  const save = (value: string | null) =>
    enqueue(id, uid, (subject) => api.setSecrets(project, subject, { [name]: value })).then(onSaved)
  const rotate = () =>
    enqueue(id, uid, (subject) => api.rotate(project, subject, name)).then(
      () => setNote("Rotated. The new value counts from the next update."),
      notifyError,
    )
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
        {source && <SourceRow source={source} onDisconnect={undefined} />}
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
          <IconButton icon={RefreshCw} label={`Rotate ${label}`} onClick={() => setConfirming("rotate")} />
        )}
        {!source && stored === "set" && (
          <IconButton icon={Trash2} label={`Remove ${label}`} onClick={() => setConfirming("remove")} />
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
      {source && <SourceRow source={source} onDisconnect={editable ? () => takeFrom(null) : undefined} />}
      {!source && mode === "card" && <SourcePicker id={id} label={label} secret onPick={takeFrom} onClose={reset} />}
      {!source && mode === "variable" && (
        <PromptForm label="Environment variable" action="Use" onSubmit={async (env) => takeFrom({ env: env.trim() })} />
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
      {confirming === "remove" && (
        <ConfirmDialog
          action="Remove"
          subject={label}
          onConfirm={() => save(null).catch(notifyError)}
          onClose={() => setConfirming(undefined)}
        >
          Its value is deleted from the secrets file.
        </ConfirmDialog>
      )}
      {confirming === "rotate" && (
        <ConfirmDialog action="Rotate" subject={label} onConfirm={rotate} onClose={() => setConfirming(undefined)}>
          The next update puts a new value in its place.
        </ConfirmDialog>
      )}
      <div className="field-notes">
        <FieldProblems problems={problems} />
        {note && <p role="status">{note}</p>}
        {spec.description && (
          <p>
            <InlineCodeText text={spec.description} />
          </p>
        )}
      </div>
    </div>
  )
}

import { useCallback, useId, useState } from "react"
import { api } from "../api/client"
import type { Problem, SecretSpec } from "../api/types"
import { FieldProblems, problemsAt } from "../form/Field"
import { own } from "../model/json"
import { fieldPath, humanize } from "../model/values"
import { report } from "../store/notices"
import { useInstance, useOpenProject, useProject } from "../store/project"
import { Failure } from "../ui/Callout"
import { useFetched } from "../ui/useFetched"

type FieldProps = {
  label: string
  spec: SecretSpec
  stored: "set" | "unset"
  /** Where the blueprint takes it from, in place of the secrets file. */
  source: string | undefined
  problems: Problem[]
  save: (value: string | null) => Promise<void>
}

function SecretField({ label, spec, stored, source, problems, save }: FieldProps) {
  const id = useId()
  const [draft, setDraft] = useState("")
  const unset = spec.generate ? "Generated on first use" : spec.optional ? "Not set" : "Required"
  return (
    <form
      className="field"
      onSubmit={(event) => {
        event.preventDefault()
        save(draft).then(() => setDraft(""), report)
      }}
    >
      <div className="field-head">
        <label htmlFor={id}>{label}</label>
      </div>
      <div className="row">
        <input
          id={id}
          className="input"
          type="password"
          autoComplete="new-password"
          disabled={source !== undefined}
          placeholder={source ? `From ${source}` : stored === "set" ? "Set. Type to replace it" : unset}
          value={draft}
          onChange={(event) => setDraft(event.target.value)}
          onPaste={(event) => {
            // A password field drops line breaks, which would spoil a pasted key. The draft keeps them.
            const text = event.clipboardData.getData("text")
            if (!text.trim().includes("\n")) return
            event.preventDefault()
            setDraft(text)
          }}
        />
        {draft && (
          <button type="submit" className="button primary">
            Save
          </button>
        )}
        {!draft && stored === "set" && (
          <button type="button" className="button" onClick={() => save(null).catch(report)}>
            Remove
          </button>
        )}
      </div>
      <div className="field-notes">
        <FieldProblems problems={problems} />
        {spec.description && <p>{spec.description}</p>}
      </div>
    </form>
  )
}

type Props = { id: string; specs: Record<string, SecretSpec>; problems: Problem[] }

/** Write-only: the server tells which secrets are set, and never what they are. */
export function Secrets({ id, specs, problems }: Props) {
  const { name: project, settled } = useOpenProject()
  const sources = useInstance(id)?.secretsFrom
  const locked = useProject((live) => live.locked)
  const [writes, setWrites] = useState(0)
  const fetch = useCallback(() => settled().then(() => api.secrets(project, id)), [project, id, settled])
  const { data: stored, error } = useFetched(fetch, `${writes} ${locked}`)
  return (
    <section>
      <h3>Secrets</h3>
      {error !== undefined && <Failure error={error} />}
      {Object.entries(specs).map(([name, spec]) => {
        const from = own(sources, name)
        return (
          <SecretField
            key={name}
            label={spec.title ?? humanize(name)}
            spec={spec}
            stored={stored?.includes(name) ? "set" : "unset"}
            source={from && ("env" in from ? `$${from.env}` : `${from.instanceId}.${from.output}`)}
            problems={problemsAt(problems, fieldPath("secrets", name))}
            save={async (value) => {
              await api.setSecrets(project, id, { [name]: value })
              setWrites((n) => n + 1)
            }}
          />
        )
      })}
    </section>
  )
}

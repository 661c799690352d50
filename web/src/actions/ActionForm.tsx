import { useId, useState } from "react"
import type { ActionDef } from "../api/types"
import { InBlueprintContext } from "../form/contexts"
import { Field } from "../form/Field"
import { getOwn, type JsonObject, withField } from "../model/json"
import { fieldPath } from "../model/paths"
import { asSchema, stringKeyword } from "../model/schema"
import { humanize } from "../model/text"
import { Callout, ErrorCallout } from "../ui/Callout"
import { InlineCodeText } from "../ui/InlineCodeText"

type SecretProps = { label: string; value: unknown; onChange: (value: unknown) => void }

function SecretArg({ label, value, onChange }: SecretProps) {
  const id = useId()
  return (
    <div className="field">
      <div className="field-head">
        <label htmlFor={id}>{label}</label>
      </div>
      <input
        id={id}
        type="password"
        className="input"
        autoComplete="off"
        value={typeof value === "string" ? value : ""}
        onChange={(event) => onChange(event.target.value || undefined)}
      />
    </div>
  )
}

type Props = {
  action: ActionDef
  /** The name of its unit. */
  subject: string
  initial: JsonObject
  /** Why the last try was refused. */
  error: unknown
  isSending: boolean
  onRun: (args: JsonObject) => void
  onClose: () => void
}

/** Asks for an action's args, and for consent if it has `confirm`. */
export function ActionForm({ action, subject, initial, error, isSending, onRun, onClose }: Props) {
  const [args, setArgs] = useState(initial)
  return (
    <form
      className="action-form"
      onSubmit={(event) => {
        event.preventDefault()
        // A field that refuses its text still holds the value before it.
        if (!isSending && !event.currentTarget.querySelector('[aria-invalid="true"]')) onRun(args)
      }}
    >
      <div className="modal-body">
        {action.description && (
          <p className="muted">
            <InlineCodeText text={action.description} />
          </p>
        )}
        <InBlueprintContext value={false}>
          {Object.entries(action.args).map(([name, spec]) => {
            const schema = asSchema(spec.schema)
            const field = {
              label: stringKeyword(schema, "title") ?? humanize(name),
              value: getOwn(args, name),
              onChange: (next: unknown) => setArgs((last) => withField(last, name, next)),
            }
            if (action.secretArgs?.includes(name)) return <SecretArg key={name} {...field} />
            const path = fieldPath("args", name)
            return <Field key={name} {...field} path={path} schema={schema} required={spec.required} problems={[]} />
          })}
        </InBlueprintContext>
        {action.confirm && <Callout tone="warn">{`Run this on ${subject}? It cannot be undone from here.`}</Callout>}
        {error !== undefined && <ErrorCallout error={error} />}
      </div>
      <div className="modal-foot">
        <button type="button" className="button" onClick={onClose}>
          Cancel
        </button>
        <button type="submit" className={`button primary${action.confirm ? " danger" : ""}`} aria-disabled={isSending}>
          Run
        </button>
      </div>
    </form>
  )
}

import { useState } from "react"
import type { Question } from "../api/types"
import { Field } from "../form/Field"
import { jsonEqual, withField } from "../model/json"
import { asSchema } from "../model/schema"
import { ErrorCallout } from "../ui/Callout"

function Choices({
  question,
  value,
  onChange,
}: {
  question: Question
  value: unknown
  onChange: (value: unknown) => void
}) {
  const many = question.kind === "multiselect"
  const picked: unknown[] = many && Array.isArray(value) ? value : many ? [] : [value]
  return question.choices?.map((choice) => {
    const others = picked.filter((other) => !jsonEqual(other, choice.value))
    const checked = others.length < picked.length
    return (
      <label key={JSON.stringify(choice.value)} className="row">
        <input
          type={many ? "checkbox" : "radio"}
          name={question.id}
          checked={checked}
          onChange={() => onChange(many ? (checked ? others : [...others, choice.value]) : choice.value)}
        />
        {choice.label}
      </label>
    )
  })
}

type Props = {
  question: Question
  /** False just after the question appears, when a press may have been meant for what was there before. */
  armed: boolean
  answer: (value: unknown) => Promise<void>
}

export function AnswerForm({ question, armed, answer }: Props) {
  const [given, setGiven] = useState<{ value: unknown }>()
  const [error, setError] = useState<unknown>()
  const value = given ? given.value : (question.default ?? (question.kind === "multiselect" ? [] : undefined))
  const onChange = (next: unknown) => setGiven({ value: next })
  const ready = armed || given !== undefined
  const send = (sent: unknown) => ready && answer(sent ?? null).catch(setError)
  // The dialog shows the question's description, which for a missing arg is its schema's.
  const schema = asSchema(question.schema)
  const shownSchema = schema.description === question.description ? withField(schema, "description", undefined) : schema
  const confirm = question.kind === "confirm"
  return (
    <form
      className="answer"
      onSubmit={(event) => {
        event.preventDefault()
        // A field that refuses its text still holds the value before it, which is not the answer.
        if (!event.currentTarget.querySelector('[aria-invalid="true"]')) send(confirm || value)
      }}
    >
      {question.kind === "text" ? (
        <Field label="Answer" path="" schema={shownSchema} problems={[]} {...{ value, onChange }} />
      ) : (
        <Choices {...{ question, value, onChange }} />
      )}
      {error !== undefined && <ErrorCallout error={error} />}
      <div className="row">
        {confirm && (
          <button
            type="button"
            className="button"
            aria-disabled={!ready}
            onClick={(event) => event.detail < 2 && send(false)}
          >
            No
          </button>
        )}
        <button
          type="submit"
          className="button primary"
          aria-disabled={!ready}
          onClick={(event) => event.detail > 1 && event.preventDefault()}
        >
          {confirm ? "Yes" : "Continue"}
        </button>
      </div>
    </form>
  )
}

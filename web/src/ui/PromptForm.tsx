import { useId, useState } from "react"
import { ErrorCallout } from "./Callout"
import { TextInput } from "./TextInput"

type Props = {
  label: string
  action: string
  type?: "text" | "password"
  placeholder?: string
  onSubmit: (answer: string) => Promise<void>
}

/** One field and one button, with the server's refusal beneath. */
export function PromptForm({ label, action, type = "text", placeholder, onSubmit }: Props) {
  const id = useId()
  const [answer, setAnswer] = useState("")
  const [error, setError] = useState<unknown>()
  return (
    <form
      className="prompt-form"
      onSubmit={(event) => {
        event.preventDefault()
        onSubmit(answer).catch(setError)
      }}
    >
      <label htmlFor={id}>{label}</label>
      <div className="row">
        <TextInput
          id={id}
          secret={type === "password"}
          placeholder={placeholder}
          value={answer}
          onChange={setAnswer}
          onEnter={(event) => {
            event.preventDefault()
            if (answer) event.currentTarget.form?.requestSubmit()
          }}
        />
        <button type="submit" className="button primary" disabled={!answer}>
          {action}
        </button>
      </div>
      {error !== undefined && <ErrorCallout error={error} />}
    </form>
  )
}

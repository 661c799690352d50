import { useId, useState } from "react"
import { Failure } from "./Callout"

type Props = {
  label: string
  action: string
  type?: "text" | "password"
  placeholder?: string
  onSubmit: (answer: string) => Promise<void>
}

/** One field and one button, with the server's refusal beneath. */
export function AskForm({ label, action, type = "text", placeholder, onSubmit }: Props) {
  const id = useId()
  const [answer, setAnswer] = useState("")
  const [error, setError] = useState<unknown>()
  return (
    <form
      className="ask"
      onSubmit={(event) => {
        event.preventDefault()
        onSubmit(answer).catch(setError)
      }}
    >
      <label htmlFor={id}>{label}</label>
      <div className="row">
        <input
          id={id}
          className="input"
          type={type}
          placeholder={placeholder}
          autoComplete="off"
          value={answer}
          onChange={(event) => setAnswer(event.target.value)}
        />
        <button type="submit" className="button primary" disabled={!answer}>
          {action}
        </button>
      </div>
      {error !== undefined && <Failure error={error} />}
    </form>
  )
}

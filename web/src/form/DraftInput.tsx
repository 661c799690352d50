import { type KeyboardEvent, useEffect, useEffectEvent, useState } from "react"
import { messageOf } from "../api/client"

type Props = {
  value: string
  /** Throws to refuse the text, which then stays in the field with the reason. */
  onCommit: (text: string) => void
  multiline?: boolean
  id?: string
  placeholder?: string | undefined
  "aria-label"?: string
  "aria-invalid"?: boolean
  "aria-describedby"?: string
}

/** Text that is saved on Enter or when the field is left, not at each key. Escape takes it back. */
export function DraftInput({ value, onCommit, multiline, ...rest }: Props) {
  const [draft, setDraft] = useState<string>()
  const [refusal, setRefusal] = useState<string>()

  function drop() {
    setDraft(undefined)
    setRefusal(undefined)
  }

  function commit() {
    try {
      if (draft !== undefined && draft !== value) onCommit(draft)
      drop()
    } catch (error) {
      setRefusal(messageOf(error))
    }
  }

  // A click on the canvas can close the inspector before the field loses its focus.
  const onGone = useEffectEvent(commit)
  useEffect(() => () => onGone(), [])

  const text = draft ?? value
  const shared = {
    ...rest,
    ...(refusal && { "aria-invalid": true }),
    className: "input",
    value: text,
    spellCheck: false,
    autoComplete: "off",
    onChange: (event: { target: { value: string } }) => setDraft(event.target.value),
    onBlur: commit,
    onKeyDown(event: KeyboardEvent) {
      if (event.nativeEvent.isComposing) return
      if (event.key === "Escape") drop()
      if (event.key === "Enter" && (!multiline || event.ctrlKey || event.metaKey)) commit()
    },
  }
  return (
    <>
      {multiline ? (
        <textarea {...shared} rows={Math.min(Math.max(text.split("\n").length, 3), 14)} />
      ) : (
        <input {...shared} />
      )}
      {refusal && (
        <p className="field-problem" role="alert">
          {refusal}
        </p>
      )}
    </>
  )
}

import { createContext, type FocusEventHandler, use, useEffect, useEffectEvent, useRef, useState } from "react"
import { messageOf } from "../api/client"
import { notify } from "../store/notices"
import { TextInput } from "../ui/TextInput"
import { Clash } from "./Clash"

type Props = {
  value: string
  /** Throws to refuse the text, which then stays in the field with the reason. */
  onCommit: (text: string) => void
  multiline?: boolean
  id?: string
  autoFocus?: boolean
  onFocus?: FocusEventHandler<HTMLInputElement | HTMLTextAreaElement>
  placeholder?: string | undefined
  "aria-label"?: string
  "aria-invalid"?: boolean
  "aria-describedby"?: string
}

/** Tells if the store still holds what the fields below were rendered from. One that unmounts gets no newer props. */
export const StillCurrent = createContext<() => boolean>(() => true)

/** The fields below show their values, and offer no way to change them. */
export const ReadOnly = createContext(false)

/** Text that is saved on Enter or when the field is left, not at each key. Escape takes it back. */
export function DraftInput({ value, onCommit, ...rest }: Props) {
  const [draft, setDraft] = useState<{ text: string; base: string }>()
  const [refusal, setRefusal] = useState<string>()
  const stillCurrent = use(StillCurrent)
  const readOnly = use(ReadOnly)
  // Saving can unmount the field before it has rendered without its draft.
  const dropped = useRef(draft)

  const unsaved = draft !== undefined && draft.text !== value && draft.text !== draft.base
  // The value changed under the typing. Nothing is saved until one of the two is chosen.
  const clashes = unsaved && value !== draft.base

  function drop() {
    dropped.current = draft
    setDraft(undefined)
    setRefusal(undefined)
  }

  function save() {
    try {
      if (unsaved) onCommit(draft.text)
      drop()
    } catch (error) {
      setRefusal(messageOf(error))
    }
  }

  const commit = () => clashes || save()

  // A click on the canvas can close the inspector before the field loses its focus.
  const onGone = useEffectEvent(() => {
    if (!unsaved || dropped.current === draft) return
    const lost = `“${draft.text}” was not saved`
    if (clashes || !stillCurrent()) return notify(`${lost}, because the field was changed elsewhere.`)
    try {
      onCommit(draft.text)
    } catch (error) {
      notify(`${lost}. ${messageOf(error)}`)
    }
  })
  useEffect(() => () => onGone(), [])

  return (
    <>
      <TextInput
        {...rest}
        {...(refusal && { "aria-invalid": true })}
        value={draft?.text ?? value}
        readOnly={readOnly}
        onChange={(text) => setDraft({ text, base: draft && draft.text !== value ? draft.base : value })}
        onBlur={commit}
        onEnter={commit}
        onKeyDown={(event) => {
          if (event.key !== "Escape" || !draft) return
          event.stopPropagation()
          drop()
        }}
      />
      {clashes && <Clash mine={draft.text} theirs={value} onMine={save} onTheirs={drop} />}
      {refusal && (
        <p className="field-problem" role="alert">
          {refusal}
        </p>
      )}
    </>
  )
}

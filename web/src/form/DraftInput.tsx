import { type FocusEventHandler, use, useEffect, useEffectEvent, useRef, useState } from "react"
import { messageOf } from "../api/client"
import { notify } from "../store/toasts"
import { TextInput } from "../ui/TextInput"
import { useUnloadGuard } from "../ui/unloadGuard"
import { IsCurrentContext, ReadOnlyContext } from "./contexts"
import { FieldConflict } from "./FieldConflict"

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

/** Text that is saved on Enter or on blur, not at each key. Escape discards the draft. */
export function DraftInput({ value, onCommit, ...rest }: Props) {
  const [draft, setDraft] = useState<{ text: string; base: string }>()
  const [validationError, setValidationError] = useState<string>()
  const isCurrent = use(IsCurrentContext)
  const readOnly = use(ReadOnlyContext)
  // Saving can unmount the field before it has rendered without its draft.
  const dropped = useRef(draft)

  const unsaved = draft !== undefined && draft.text !== value && draft.text !== draft.base
  // The value changed elsewhere while the user typed. Nothing is saved until they choose one of the two.
  const hasConflict = unsaved && value !== draft.base
  useUnloadGuard(unsaved)

  function drop() {
    dropped.current = draft
    setDraft(undefined)
    setValidationError(undefined)
  }

  function save() {
    try {
      if (unsaved) onCommit(draft.text)
      drop()
    } catch (error) {
      setValidationError(messageOf(error))
    }
  }

  const commit = () => hasConflict || save()

  // A click on the canvas can close the inspector before the field loses its focus.
  const onUnmount = useEffectEvent(() => {
    if (!unsaved || dropped.current === draft) return
    const lost = `“${draft.text}” was not saved`
    if (hasConflict || !isCurrent()) return notify(`${lost}, because the field was changed elsewhere.`)
    try {
      onCommit(draft.text)
    } catch (error) {
      notify(`${lost}. ${messageOf(error)}`)
    }
  })
  useEffect(() => () => onUnmount(), [])

  return (
    <>
      <TextInput
        {...rest}
        {...(validationError && { "aria-invalid": true })}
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
      {hasConflict && <FieldConflict mine={draft.text} theirs={value} onMine={save} onTheirs={drop} />}
      {validationError && (
        <p className="field-problem" role="alert">
          {validationError}
        </p>
      )}
    </>
  )
}

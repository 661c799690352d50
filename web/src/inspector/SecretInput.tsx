import { type FocusEvent, useEffect, useEffectEvent, useRef, useState } from "react"
import { messageOf } from "../api/client"
import { notify } from "../store/toasts"
import { TextInput } from "../ui/TextInput"
import { useUnloadGuard } from "../ui/unloadGuard"

type Props = {
  id: string
  /** Names the secret in an error toast, which must not quote its value. */
  subject: string
  placeholder: string
  multiline: boolean
  onSave: (value: string) => Promise<void>
}

/** A secret is saved on Enter or when its field is left, as other text is, and the field is then emptied. */
export function SecretInput({ id, subject, placeholder, multiline, onSave }: Props) {
  const [draft, setDraft] = useState("")
  const [refused, setRefused] = useState(false)
  // One gesture can cause a blur, a click on Save and an unmount. This keeps them to one request.
  const sending = useRef<string>(undefined)
  useUnloadGuard(draft !== "")

  function change(text: string) {
    sending.current = undefined
    setDraft(text)
    setRefused(false)
  }

  function save() {
    if (!draft || sending.current === draft) return
    sending.current = draft
    onSave(draft).then(
      () => setDraft((now) => (now === draft ? "" : now)),
      (error: unknown) => {
        sending.current = undefined
        setRefused(true)
        // The inspector may be closed by now.
        notify(`${subject} was not saved. ${messageOf(error)}`)
      },
    )
  }

  function onBlur({ target, currentTarget, relatedTarget }: FocusEvent) {
    // Do not save when the window loses focus: the user may be fetching the rest, and a saved secret cannot be read
    // back.
    const leftWindow = document.activeElement === target
    if (!leftWindow && !currentTarget.contains(relatedTarget)) save()
  }

  const onUnmount = useEffectEvent(save)
  useEffect(() => () => onUnmount(), [])

  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only hears that the focus has left its controls
    <div className="row" onBlur={onBlur}>
      <TextInput
        {...{ id, placeholder, multiline }}
        secret
        autoComplete="new-password"
        aria-invalid={refused}
        value={draft}
        onChange={change}
        onEnter={save}
        onKeyDown={(event) => {
          if (event.key !== "Escape" || !draft) return
          event.stopPropagation()
          change("")
        }}
      />
      {draft && (
        <button type="button" className="button primary" onClick={save}>
          Save
        </button>
      )}
    </div>
  )
}

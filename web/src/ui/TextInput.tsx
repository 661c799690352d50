import { type InputHTMLAttributes, type KeyboardEvent, type SyntheticEvent, useCallback, useRef } from "react"

type Control = HTMLInputElement | HTMLTextAreaElement

type Props = Omit<InputHTMLAttributes<Control>, "value" | "onChange" | "type"> & {
  value: string
  onChange: (text: string) => void
  /** At Enter, or at Ctrl+Enter while it has several lines. */
  onEnter: (event: KeyboardEvent<Control>) => void
  multiline?: boolean | undefined
  secret?: boolean | undefined
}

/** A line of text that grows when several lines are put into it, since an `input` turns line breaks into spaces. */
export function TextInput({ value, onChange, onEnter, onKeyDown, multiline, secret, ...rest }: Props) {
  /** Where the caret goes when an `input` that has the focus gives way to a `textarea`, or the other way round. */
  const caret = useRef<number>(undefined)
  const lines = value.split(/\r\n?|\n/).length
  const isArea = multiline || lines > 1

  function takeLines(event: SyntheticEvent<HTMLInputElement>, text: string) {
    if (rest.readOnly) return
    // A single line with a trailing newline stays in the `input`, where the browser drops the newline.
    if (!/[\r\n][^\r\n]/.test(text)) return
    event.preventDefault()
    const { selectionStart, selectionEnd } = event.currentTarget
    const head = value.slice(0, selectionStart ?? 0) + text
    caret.current = head.replaceAll("\r\n", "\n").length
    onChange(head + value.slice(selectionEnd ?? value.length))
  }

  /** Hands the focus from the one element to the other. */
  const attach = useCallback((element: Control | null) => {
    if (!element) return
    if (caret.current !== undefined) {
      element.focus()
      element.setSelectionRange(caret.current, caret.current)
      caret.current = undefined
    }
    return () => {
      if (document.activeElement === element) caret.current ??= element.selectionEnd ?? 0
    }
  }, [])

  const shared = {
    className: "input",
    spellCheck: false,
    autoComplete: "off",
    ...rest,
    ref: attach,
    value,
    onChange: (event: { target: Control }) => onChange(event.target.value),
    onKeyDown(event: KeyboardEvent<Control>) {
      if (event.nativeEvent.isComposing) return
      onKeyDown?.(event)
      if (event.key === "Enter" && (!isArea || event.ctrlKey || event.metaKey)) onEnter(event)
    },
  }
  return isArea ? (
    <textarea {...shared} rows={Math.min(Math.max(lines, 3), 14)} data-secret={secret || undefined} />
  ) : (
    <input
      {...shared}
      type={secret ? "password" : "text"}
      onPaste={(event) => takeLines(event, event.clipboardData.getData("text"))}
      onDrop={(event) => takeLines(event, event.dataTransfer.getData("text"))}
      // A phone's keyboard pastes as if it typed.
      onBeforeInput={(event) => takeLines(event, event.data)}
    />
  )
}

import { use } from "react"
import { jsonEqual } from "../model/json"
import { type Control, listKeyword, parseNumber } from "../model/schema"
import { formatValue } from "../model/values"
import { ReadOnlyContext } from "./contexts"
import { DraftInput } from "./DraftInput"
import type { FieldProps } from "./Field"
import { FieldConflict } from "./FieldConflict"
import { useOverwritten } from "./useOverwritten"

type Props = Pick<FieldProps, "schema" | "value" | "onChange"> & {
  control: Exclude<Control, "list" | "object">
  attributes: { id: string; "aria-invalid": boolean; "aria-describedby": string }
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    throw new Error('This field takes JSON, such as "text", 12 or {"name": true}.')
  }
}

/** Emptying the field unsets the value, so that its default applies again. */
function Input({ control, schema, value, onChange, attributes }: Props) {
  const disabled = use(ReadOnlyContext)
  const fallback = schema.default ?? listKeyword(schema, "examples")[0]
  const kind = fallback === schema.default ? "Default" : "Example"
  const placeholder = fallback === undefined || fallback === "" ? undefined : `${kind}: ${formatValue(fallback)}`
  if (control === "boolean") {
    const checked = (value ?? schema.default) === true
    return (
      <input
        {...attributes}
        type="checkbox"
        className="switch"
        disabled={disabled}
        checked={checked}
        onChange={() => onChange(!checked)}
      />
    )
  }
  if (control === "choice") {
    const listed = listKeyword(schema, "enum")
    const choices = value == null || listed.some((choice) => jsonEqual(choice, value)) ? listed : [...listed, value]
    return (
      <select
        {...attributes}
        className="input"
        disabled={disabled}
        value={choices.findIndex((choice) => jsonEqual(choice, value))}
        onChange={(event) => onChange(choices[Number(event.target.value)])}
      >
        <option value={-1}>{schema.default === undefined ? "Not set" : placeholder}</option>
        {choices.map((choice, index) => (
          <option key={JSON.stringify(choice)} value={index}>
            {formatValue(choice)}
          </option>
        ))}
      </select>
    )
  }
  const json = control === "json"
  const parse = json ? parseJson : control === "number" ? (text: string) => parseNumber(text.trim()) : String
  return (
    <DraftInput
      {...attributes}
      value={value == null ? "" : json ? JSON.stringify(value, null, 2) : String(value)}
      multiline={json || control === "text"}
      placeholder={placeholder}
      onCommit={(text) => onChange(text === "" ? undefined : parse(text))}
    />
  )
}

export function ScalarInput(props: Props) {
  const { lost, wrote, accept } = useOverwritten(props.value)
  const words = (value: unknown) => (value == null ? "" : formatValue(value))
  function write(value: unknown) {
    wrote()
    props.onChange(value)
  }
  return (
    <>
      <Input {...props} onChange={write} />
      {lost && (
        <FieldConflict
          mine={words(lost.value)}
          theirs={words(props.value)}
          onMine={() => write(lost.value)}
          onTheirs={accept}
        />
      )}
    </>
  )
}

import { ArrowDown, ArrowUp, Cable, Plus, X } from "lucide-react"
import { type ReactNode, use, useId, useState } from "react"
import type { Problem } from "../api/types"
import type { JsonObject } from "../model/json"
import { isWithin } from "../model/paths"
import { controlFor, stringKeyword } from "../model/schema"
import { IconButton } from "../ui/IconButton"
import { InlineCodeText } from "../ui/InlineCodeText"
import { CollapsibleFields } from "./CollapsibleFields"
import { FieldMarkContext, PluginFormContext, ReadOnlyContext, WiringContext } from "./contexts"
import { FieldProblems, problemsAt } from "./FieldProblems"
import { ScalarInput } from "./ScalarInput"
import { listSubfields, objectSubfields } from "./subfields"
import "./form.css"

export type FieldProps = {
  label: string
  /** Such as `args.names[0]`. */
  path: string
  schema: JsonObject
  value: unknown
  required?: boolean
  /** Those at or below `path` are shown, each at the deepest field that matches it. */
  problems: Problem[]
  /** Undefined unsets the value. */
  onChange: (value: unknown) => void
  /** Set for a row of a list or a map, which then has a remove button. */
  onRemove?: () => void
  /** Set for a row of a list, which then has buttons to move it up and down. */
  order?: { index: number; length: number; move: (to: number) => void }
}

function ReorderButtons({ label, order }: { label: string; order: NonNullable<FieldProps["order"]> }) {
  const { index, length, move } = order
  return [-1, 1].map((step) => (
    <IconButton
      key={step}
      icon={step < 0 ? ArrowUp : ArrowDown}
      label={`Move ${label} ${step < 0 ? "up" : "down"}`}
      data-step={step}
      aria-disabled={index + step < 0 || index + step >= length}
      onClick={({ currentTarget }) => {
        if (index + step < 0 || index + step >= length) return
        move(index + step)
        // The rows stay and their values move, so the focus has to follow.
        const row = currentTarget.closest(".field-parts")?.children[index + step]
        row?.querySelector<HTMLElement>(`[data-step="${step}"]`)?.focus()
      }}
    />
  ))
}

/** The editor for one value, made from its JSON Schema. */
export function Field(props: FieldProps) {
  const { label, path, value, required, onChange, onRemove, order } = props
  const isPluginForm = use(PluginFormContext)
  // A plugin's schema has no defaults, so a boolean needs a third state for unset, which a switch lacks.
  const isThreeWay = isPluginForm && props.schema.type === "boolean"
  const schema = isThreeWay ? { ...props.schema, enum: [true, false] } : props.schema
  const wiring = use(WiringContext)
  const mark = use(FieldMarkContext)
  const editable = !use(ReadOnlyContext)
  const [startsCollapsed] = useState(isPluginForm && value == null && !required)
  const [picking, setPicking] = useState(false)
  const wired = wiring?.paths.filter((wire) => isWithin(wire, path)) ?? []
  const id = useId()
  const control = controlFor(schema, value)
  const problems = problemsAt(props.problems, path)
  const description = stringKeyword(schema, "description")
  const head = (title: ReactNode) => (
    <div className="field-head">
      {title}
      {mark(path, label)}
      {required && value == null && wired.length === 0 && <span className="field-required">Required</span>}
      {editable && wiring?.picker && wired.length === 0 && (
        <IconButton
          icon={Cable}
          label={`Take from a card: ${label}`}
          aria-pressed={picking}
          onClick={() => setPicking(!picking)}
        />
      )}
      {/* To a plugin, an empty block is not the same as none. */}
      {editable && isPluginForm && control === "object" && !onRemove && wired.length === 0 && (
        <IconButton
          icon={value == null ? Plus : X}
          label={`${value == null ? "Use" : "Unset"} ${label}`}
          onClick={() => onChange(value == null ? {} : undefined)}
        />
      )}
      {editable && order && <ReorderButtons label={label} order={order} />}
      {editable && onRemove && <IconButton icon={X} label={`Remove ${label}`} onClick={onRemove} />}
    </div>
  )
  const notes = (shown: Problem[]) => (
    <div id={`${id}-notes`} className="field-notes">
      <FieldProblems problems={shown} />
      {description && !onRemove && (
        <p>
          <InlineCodeText text={description} />
        </p>
      )}
    </div>
  )
  const picker = picking && wiring?.picker?.(path, label, () => setPicking(false))
  if (value == null && wired.includes(path)) {
    return (
      <div className="field">
        {head(<span>{label}</span>)}
        {wiring?.wire(path, "own")}
        {notes(problems)}
      </div>
    )
  }
  const wiresBeside = (parts: FieldProps[]) =>
    wired.filter((wire) => !parts.some((part) => isWithin(wire, part.path))).map((wire) => wiring?.wire(wire, "within"))
  if (control === "list" || control === "object") {
    const { parts, addControl } = (control === "list" ? listSubfields : objectSubfields)({ ...props, problems }, wired)
    // A plugin's blocks nest deeply, so even a small one starts collapsed if it is unset.
    const collapseAbove = startsCollapsed ? 0 : undefined
    return (
      <fieldset className="field" aria-labelledby={id}>
        {head(<span id={id}>{label}</span>)}
        {picker}
        <div className="field-parts" data-control={control}>
          <CollapsibleFields
            label={label}
            collapseAbove={control === "list" ? Infinity : collapseAbove}
            entries={parts.map((part) => ({
              name: part.path.slice(path.length),
              about: stringKeyword(part.schema, "description"),
              important:
                part.value != null ||
                (part.required && (required || value != null || wired.length > 0)) ||
                wired.some((wire) => isWithin(wire, part.path)) ||
                problemsAt(problems, part.path).length > 0,
              node: <Field {...part} />,
            }))}
          />
          {wiresBeside(parts)}
          {editable && addControl}
        </div>
        {notes(problems.filter(({ field }) => !parts.some((part) => isWithin(field ?? "", part.path))))}
      </fieldset>
    )
  }
  const attributes = { id, "aria-invalid": problems.length > 0, "aria-describedby": `${id}-notes` }
  return (
    <div className="field" data-control={control}>
      {head(<label htmlFor={id}>{label}</label>)}
      <ScalarInput control={control} schema={schema} value={value} onChange={onChange} attributes={attributes} />
      {picker}
      {wiresBeside([])}
      {notes(problems)}
    </div>
  )
}

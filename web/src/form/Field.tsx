import { ArrowDown, ArrowUp, Cable, Plus, X } from "lucide-react"
import { createContext, type ReactNode, use, useId, useState } from "react"
import type { Problem } from "../api/types"
import { getOwn, isObject, type JsonObject, withField } from "../model/json"
import { asSchema, controlFor, entrySchema, initialValueFor, listKeyword, stringKeyword } from "../model/schema"
import { fieldPath, humanize, isWithin } from "../model/values"
import { problemKey } from "../ui/Callout"
import { IconButton } from "../ui/IconButton"
import { InlineCodeText } from "../ui/InlineCodeText"
import { CollapsibleFields } from "./CollapsibleFields"
import { DraftInput, ReadOnlyContext } from "./DraftInput"
import { ScalarInput } from "./ScalarInput"
import "./form.css"

export type FieldProps = {
  label: string
  /** Such as `args.names[0]`. */
  path: string
  schema: JsonObject
  value: unknown
  required?: boolean
  /** The field shows those at or below its path, each at the deepest field that there is for it. */
  problems: Problem[]
  /** Undefined unsets the value. */
  onChange: (value: unknown) => void
  /** Makes it a row of a list or a map. */
  onRemove?: () => void
  /** Makes it a row of a list, which can go up or down. */
  order?: { index: number; length: number; move: (to: number) => void }
}

/** Lets the fields below take wires in place of values. */
export const WiringContext = createContext<
  | {
      /** The paths that have a wire. */
      paths: string[]
      wire: (path: string, place: "own" | "within") => ReactNode
      picker: ((path: string, label: string, close: () => void) => ReactNode) | undefined
    }
  | undefined
>(undefined)

/** Whether the form is made from a plugin's schema. */
export const PluginFormContext = createContext(false)

export const problemsAt = (problems: Problem[], path: string) =>
  problems.filter((problem) => isWithin(problem.field ?? "", path))

/** Beside its field, a problem need not name the instance and the field again. */
function shortMessage({ message, key, field }: Problem): string {
  const text = message.replace(`instance \`${key}\`, \`${field}\`: `, "")
  return text.charAt(0).toUpperCase() + text.slice(1)
}

export const FieldProblems = ({ problems }: { problems: Problem[] }) =>
  problems.map((problem) => (
    <p key={problemKey(problem)} className="field-problem">
      {shortMessage(problem)}
    </p>
  ))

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

type Subfields = { parts: FieldProps[]; addControl: ReactNode }

function listSubfields({ label, path, schema, value, problems, onChange }: FieldProps, wired: string[]): Subfields {
  const items: unknown[] = Array.isArray(value) ? value : listKeyword(schema, "default")
  const itemSchema = asSchema(schema.items)
  // A wire names its item by position, so nothing may shift an item that has one.
  const pinned = (from: number) =>
    items.some((_, at) => at >= from && wired.some((wire) => isWithin(wire, fieldPath(path, at))))
  const movable = items.length > 1 && !pinned(0)
  return {
    parts: items.map((item, index) => ({
      label: `${label} ${index + 1}`,
      path: fieldPath(path, index),
      schema: itemSchema,
      value: item,
      problems,
      onChange: (next) => onChange(items.with(index, next ?? initialValueFor(itemSchema))),
      onRemove: wired.length > 0 && pinned(index) ? undefined : () => onChange(items.toSpliced(index, 1)),
      order: movable
        ? { index, length: items.length, move: (to) => onChange(items.with(index, items[to]).with(to, item)) }
        : undefined,
    })),
    addControl: (
      <button
        type="button"
        className="button quiet"
        aria-label={`Add to ${label}`}
        onClick={() => onChange([...items, initialValueFor(itemSchema)])}
      >
        <Plus /> Add
      </button>
    ),
  }
}

function objectSubfields({ label, path, schema, value, problems, onChange }: FieldProps): Subfields {
  const object = isObject(value) ? value : asSchema(schema.default)
  const properties = asSchema(schema.properties)
  const entries = entrySchema(schema)
  const set = (name: string, next: unknown) => onChange(withField(object, name, next))
  const part = (name: string) => ({ path: fieldPath(path, name), value: getOwn(object, name), problems })
  const declared = Object.entries(properties).map(
    ([name, property]): FieldProps => ({
      ...part(name),
      label: stringKeyword(asSchema(property), "title") ?? humanize(name),
      schema: asSchema(property),
      required: listKeyword(schema, "required").includes(name),
      onChange: (next) => set(name, next),
    }),
  )
  const others = Object.keys(object)
    .filter((name) => !Object.hasOwn(properties, name))
    .map(
      (name): FieldProps => ({
        ...part(name),
        label: name,
        schema: entries ?? {},
        onChange: (next) => set(name, next ?? initialValueFor(entries ?? {})),
        onRemove: () => set(name, undefined),
      }),
    )
  function add(name: string) {
    if (Object.hasOwn(object, name)) throw new Error(`There already is an entry named “${name}”.`)
    set(name, initialValueFor(entries ?? {}))
  }
  return {
    parts: [...declared, ...others],
    addControl: entries && (
      <DraftInput value="" aria-label={`Add to ${label}`} placeholder="Name of a new entry" onCommit={add} />
    ),
  }
}

/** The editor for one value, made from its JSON Schema. */
export function Field(props: FieldProps) {
  const { label, path, value, required, onChange, onRemove, order } = props
  const isPluginForm = use(PluginFormContext)
  // A plugin does not tell its defaults, so a switch that is off could stand for either value.
  const isThreeWay = isPluginForm && props.schema.type === "boolean"
  const schema = isThreeWay ? { ...props.schema, enum: [true, false] } : props.schema
  const wiring = use(WiringContext)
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
    // A plugin's blocks nest deeply, so even a small one starts shut if it is not in use.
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

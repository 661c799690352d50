import { Plus } from "lucide-react"
import type { ReactNode } from "react"
import { getOwn, isObject, withField } from "../model/json"
import { fieldPath, isWithin } from "../model/paths"
import { asSchema, entrySchema, initialValueFor, listKeyword, stringKeyword } from "../model/schema"
import { humanize } from "../model/text"
import { DraftInput } from "./DraftInput"
import type { FieldProps } from "./Field"

type Subfields = { parts: FieldProps[]; addControl: ReactNode }

export function listSubfields(
  { label, path, schema, value, problems, onChange }: FieldProps,
  wired: string[],
): Subfields {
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

export function objectSubfields({ label, path, schema, value, problems, onChange }: FieldProps): Subfields {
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

import { isObject, type JsonObject } from "./json"

/** The control that edits a value. `json` is for what no other can hold without loss. */
export type Control = "choice" | "boolean" | "number" | "line" | "text" | "list" | "object" | "json"

export const asSchema = (schema: unknown): JsonObject => (isObject(schema) ? schema : {})

export const stringKeyword = (schema: JsonObject, keyword: string) =>
  typeof schema[keyword] === "string" ? schema[keyword] : undefined

export const listKeyword = (schema: JsonObject, keyword: string): unknown[] =>
  Array.isArray(schema[keyword]) ? schema[keyword] : []

export function controlFor(schema: JsonObject, value: unknown): Control {
  if (listKeyword(schema, "enum").length) return "choice"
  const types = [schema.type].flat().filter((type) => type !== "null")
  const unless = (misfit: boolean, control: Control) => (value != null && misfit ? "json" : control)
  switch (types.length === 1 && types[0]) {
    case "boolean":
      return unless(typeof value !== "boolean", "boolean")
    case "integer":
    case "number":
      return unless(typeof value === "object", "number")
    case "string": {
      const multiline = schema.format === "multiline" || (typeof value === "string" && value.includes("\n"))
      return unless(typeof value === "object", multiline ? "text" : "line")
    }
    case "array":
      return unless(!Array.isArray(value), "list")
    case "object":
      return unless(!isObject(value), "object")
    default:
      return "json"
  }
}

/** What a new item of a list, or entry of a map, starts as. */
export function initialValueFor(schema: JsonObject): unknown {
  const blanks: Partial<Record<Control, unknown>> = { boolean: false, number: 0, list: [], object: {} }
  return schema.default ?? listKeyword(schema, "enum")[0] ?? blanks[controlFor(schema, undefined)] ?? ""
}

/** The schema of the entries that an object may have beside its `properties`, if the form should offer any. */
export function entrySchema(schema: JsonObject): JsonObject | undefined {
  const { additionalProperties: more, properties } = schema
  if (isObject(more)) return more
  return more === true || (more === undefined && !properties) ? {} : undefined
}

/** A number that a double would round stays text, which the server reads by the arg's schema. */
export function parseNumber(text: string): number | string {
  const number = Number(text)
  if (!/^-?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text) || !Number.isFinite(number)) {
    throw new Error(`“${text}” is not a number.`)
  }
  return text.replace(/\D/g, "").length > 15 ? text : number
}

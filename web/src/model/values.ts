import { isObject } from "./json"
import { fieldPath } from "./paths"

export const SECRET_MASK = "••••••••"

export const isSecret = (value: unknown) => isObject(value) && value.$secret === true
export const isUnknown = (value: unknown) => isObject(value) && value.$unknown === true

export function containsSecret(value: unknown): boolean {
  return isSecret(value) || (typeof value === "object" && value !== null && Object.values(value).some(containsSecret))
}

/** A value on one line, for people. */
export function formatValue(value: unknown): string {
  if (isSecret(value)) return SECRET_MASK
  if (isUnknown(value)) return "(not known yet)"
  if (Array.isArray(value)) return value.length ? value.map(formatValue).join(", ") : "[]"
  if (!isObject(value)) return String(value ?? "null")
  const fields = Object.entries(value).map(([name, field]) => `${name}: ${formatValue(field)}`)
  return `{${fields.join(", ")}}`
}

/** Each scalar and list of scalars in a value, by its path. */
export function leaves(value: unknown, path = ""): [string, unknown][] {
  const fields = isObject(value) && !isSecret(value) && !isUnknown(value) ? Object.entries(value) : []
  if (fields.length) return fields.flatMap(([name, field]) => leaves(field, fieldPath(path, name)))
  if (Array.isArray(value) && value.some((item) => typeof item === "object")) {
    return value.flatMap((item, index) => leaves(item, fieldPath(path, index)))
  }
  return [[path, value]]
}

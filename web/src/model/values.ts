import { isObject } from "./json"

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

/** The path of a field, spelled as the server spells it in a problem. */
export function fieldPath(parent: string, name: string | number): string {
  if (typeof name === "number") return `${parent}[${name}]`
  if (!/^[\p{L}\p{N}_-]+$/u.test(name)) return `${parent}[${JSON.stringify(name)}]`
  return parent ? `${parent}.${name}` : name
}

export const isWithin = (path: string, parent: string) =>
  path === parent || path.startsWith(`${parent}.`) || path.startsWith(`${parent}[`)

/** Each scalar and list of scalars in a value, by its path. */
export function leaves(value: unknown, path = ""): [string, unknown][] {
  const fields = isObject(value) && !isSecret(value) && !isUnknown(value) ? Object.entries(value) : []
  if (fields.length) return fields.flatMap(([name, field]) => leaves(field, fieldPath(path, name)))
  if (Array.isArray(value) && value.some((item) => typeof item === "object")) {
    return value.flatMap((item, index) => leaves(item, fieldPath(path, index)))
  }
  return [[path, value]]
}

/** `commonName` as "Common name". */
export function humanize(name: string): string {
  const words = name.replace(/([a-z\d])([A-Z])/g, (_, a: string, b: string) => `${a} ${b.toLowerCase()}`)
  return words.charAt(0).toUpperCase() + words.slice(1).replaceAll("_", " ")
}

export const pluralize = (n: number, noun: string) => `${n} ${noun}${n === 1 ? "" : "s"}`

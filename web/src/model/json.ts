export type JsonObject = Record<string, unknown>

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === "object" && value !== null && !Array.isArray(value)

/** Reads only own properties: users choose the keys, and may well choose `constructor`. */
export const getOwn = <T>(record: Record<string, T> | undefined, name: string): T | undefined =>
  record && Object.hasOwn(record, name) ? record[name] : undefined

export const jsonEqual = (a: unknown, b: unknown) => a === b || JSON.stringify(a) === JSON.stringify(b)

/** Applies a JSON merge patch (RFC 7386). What it does not touch keeps its identity. */
export function mergePatch(target: unknown, patch: unknown): unknown {
  if (!isObject(patch)) return patch
  const merged = new Map(isObject(target) ? Object.entries(target) : [])
  for (const [name, value] of Object.entries(patch)) {
    if (value === null) merged.delete(name)
    else merged.set(name, mergePatch(merged.get(name), value))
  }
  return Object.fromEntries(merged)
}

/** The smallest merge patch from `before` to `after`, so that edits to different fields do not conflict. */
export function patchBetween(before: unknown, after: unknown): unknown {
  if (!isObject(before) || !isObject(after)) return after ?? null
  const names = new Set([...Object.keys(before), ...Object.keys(after)])
  return Object.fromEntries(
    [...names]
      .filter((name) => !jsonEqual(getOwn(before, name), getOwn(after, name)))
      .map((name) => [name, patchBetween(getOwn(before, name), getOwn(after, name))]),
  )
}

/** A copy with one field set, or removed if `value` is undefined. */
export const withField = (object: JsonObject, name: string, value: unknown): JsonObject =>
  Object.fromEntries(Object.entries({ ...object, [name]: value }).filter(([, kept]) => kept !== undefined))

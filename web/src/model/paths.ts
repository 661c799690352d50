import { getOwn, isObject, withField } from "./json"

/** The path of a field, spelled as the server spells it in a problem. */
export function fieldPath(parent: string, name: string | number): string {
  if (typeof name === "number") return `${parent}[${name}]`
  if (!/^[\p{L}\p{N}_-]+$/u.test(name)) return `${parent}[${JSON.stringify(name)}]`
  return parent ? `${parent}.${name}` : name
}

export const isWithin = (path: string, parent: string) =>
  path === parent || path.startsWith(`${parent}.`) || path.startsWith(`${parent}[`)

/** The card that a unit's key belongs to: `site` for `site.web.0`. */
export const cardIdOf = (key: string) => key.replace(/\..*/, "")

/** The names and indexes in a path that `fieldPath` spelled. */
export const parsePath = (path: string): (string | number)[] =>
  [...path.matchAll(/\[(\d+|"(?:[^"\\]|\\.)*")\]|[^.[]+/g)].map(([name, inner]) => (inner ? JSON.parse(inner) : name))

/** `value` with nothing at a path, to make room for a wire. A list keeps the place. */
export function withoutPath(value: unknown, [step, ...rest]: (string | number)[]): unknown {
  if (step === undefined) return undefined
  if (Array.isArray(value))
    return value.map((item, index) => (index === step ? (withoutPath(item, rest) ?? null) : item))
  return isObject(value) ? withField(value, String(step), withoutPath(getOwn(value, String(step)), rest)) : value
}

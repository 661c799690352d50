/** `commonName` as "Common name". */
export function humanize(name: string): string {
  const words = name.replace(/([a-z\d])([A-Z])/g, (_, a: string, b: string) => `${a} ${b.toLowerCase()}`)
  return words.charAt(0).toUpperCase() + words.slice(1).replaceAll("_", " ")
}

export const pluralize = (n: number, noun: string) => `${n} ${noun}${n === 1 ? "" : "s"}`

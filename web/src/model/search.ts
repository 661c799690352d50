export type Searchable = {
  title: string
  group: string
  about?: string | null | undefined
  /** A type or a key. It is searched like the title. */
  code?: string
  /** For one of very many, such as a plugin's types: it ranks below other matches. */
  lowPriority?: boolean
}

const wordsOf = (text: string) => text.split(/[\s._-]+/).filter(Boolean)

/**
 * Returns a search that gives the choices with every word of a query, best first: an exact name, then a match in the
 * title or code, then one elsewhere. Among low-priority ones, whole words come before partial ones, and short names
 * before long.
 */
export function createSearch<T extends Searchable>(choices: T[]): (search: string) => T[] {
  const index = choices.map((choice) => {
    const [title, code] = [choice.title.toLowerCase(), choice.code?.toLowerCase() ?? ""]
    const name = `${title} ${code}`
    const all = `${name} ${choice.group} ${choice.about ?? ""}`.toLowerCase()
    return { choice, title, code, name, all, spaced: ` ${wordsOf(name).join(" ")} ` }
  })
  return (search) => {
    const wanted = search.trim().toLowerCase()
    const [words, parts] = [wanted.split(/\s+/), wordsOf(wanted)]
    const found = index.flatMap(({ choice, title, code, name, all, spaced }) => {
      if (!words.every((word) => all.includes(word))) return []
      const inName = words.every((word) => name.includes(word))
      let rank = inName ? 1 : 4
      if (wanted && (title === wanted || code === wanted)) rank = 0
      else if (choice.lowPriority) rank = !inName ? 5 : parts.every((part) => spaced.includes(` ${part} `)) ? 2 : 3
      return { choice, rank, length: choice.lowPriority && wanted ? title.length : 0 }
    })
    return found.sort((a, b) => a.rank - b.rank || a.length - b.length).map(({ choice }) => choice)
  }
}

import { diffWordsWithSpace, structuredPatch } from "diff"

/** Past this many changed lines or words, finding the shortest diff would stall the page. */
const MAX_EDITS = 1000

/** Single lines longer than this are diffed, since they cannot be compared at a glance. */
const LONG_TEXT_CHARS = 120
/** How many characters stay on each side of a change within a line. */
const CONTEXT_CHARS = 30

/** The two values, if they are text that is better shown as a diff than side by side. */
export function longTexts(values: { before: unknown; after: unknown }) {
  const [before, after] = [values.before ?? "", values.after ?? ""]
  if (typeof before !== "string" || typeof after !== "string") return undefined
  const isLong = `${before}${after}`.includes("\n") || Math.min(before.length, after.length) > LONG_TEXT_CHARS
  return isLong ? { before, after } : undefined
}

const prefixLines = (sign: string, text: string) => (text ? text.split("\n").map((line) => sign + line) : [])

/** A unified diff: each line starts with `+`, `-` or a space, and `⋯` stands for skipped lines. */
export function diffLines(before: string, after: string): string[] {
  const patch = structuredPatch("", "", before, after, "", "", { context: 2, maxEditLength: MAX_EDITS })
  if (!patch) return [...prefixLines("-", before), ...prefixLines("+", after)]
  const lines = patch.hunks.flatMap((hunk) => (hunk.oldStart > 1 ? ["⋯", ...hunk.lines] : hunk.lines))
  return before.endsWith("\n") === after.endsWith("\n") || !before || !after
    ? lines.filter((line) => !line.startsWith("\\"))
    : lines
}

/** Like `diffLines`, but by runs of words, for a single line. */
export function diffWords(before: string, after: string): string[] {
  const runs = diffWordsWithSpace(before, after, { maxEditLength: MAX_EDITS })
  if (!runs) return [`-${before}`, `+${after}`]
  return runs.map(({ added, removed, value }, at) => {
    if (added || removed) return (added ? "+" : "-") + value
    const [head, tail] = [
      at > 0 ? value.slice(0, CONTEXT_CHARS) : "",
      at < runs.length - 1 ? value.slice(-CONTEXT_CHARS) : "",
    ]
    return ` ${head.length + tail.length < value.length ? `${head} ⋯ ${tail}` : value}`
  })
}

import Anser from "anser"

const HUES = ["red", "yellow", "green", "cyan", "blue", "magenta"] as const

type LogSegment = { start: number; text: string; hue: string | undefined; styles: string; found: boolean }

// biome-ignore lint/suspicious/noControlCharactersInRegex: a terminal's titles and links are framed by them
const OSC_SEQUENCES = /\u001b\][^\u0007\u001b]*(\u0007|\u001b\\)/g

const ansiRuns = (text: string) => Anser.ansiToJson(text.replace(OSC_SEQUENCES, ""), { remove_empty: true })

/** A line without its terminal codes. */
export function stripAnsi(text: string): string {
  if (!text.includes("\u001b")) return text
  return ansiRuns(text)
    .map((run) => run.content)
    .join("")
}

/** The nearest of the hues that both themes have a readable colour for. Black, white and grey have none. */
function nearestHue(rgb: string | null): string | undefined {
  const [r = 0, g = 0, b = 0] = (rgb ?? "").split(",").map(Number)
  if (Math.max(r, g, b) - Math.min(r, g, b) < 40) return undefined
  const sixths = (Math.atan2(Math.sqrt(3) * (g - b), 2 * r - g - b) * 3) / Math.PI
  return HUES.at(Math.round(sixths))
}

/** Matches the typed text literally, ignoring case. */
export const literalRegExp = (typed: string) =>
  typed ? new RegExp(typed.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi") : undefined

/** Splits a log line wherever its ANSI style changes, or a search match starts or ends. */
export function logSegments(text: string, search: RegExp | undefined): LogSegment[] {
  const line = stripAnsi(text)
  const found = new Uint8Array(line.length)
  for (const { index, 0: match } of search ? line.matchAll(search) : []) found.fill(1, index, index + match.length)
  const segments: LogSegment[] = []
  let start = 0
  for (const { content, fg, bg, decorations } of ansiRuns(text)) {
    const style = { hue: nearestHue(fg) ?? nearestHue(bg), styles: decorations.join(" ") }
    for (const last = start + content.length; start < last; ) {
      let end = start + 1
      while (end < last && found[end] === found[start]) end++
      segments.push({ ...style, start, text: line.slice(start, end), found: found[start] === 1 })
      start = end
    }
  }
  return segments
}

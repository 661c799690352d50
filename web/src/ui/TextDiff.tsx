import { useMemo } from "react"
import { diffLines, diffWords } from "../model/diff"
import "./diff.css"

/** What differs between two texts: line by line, or word by word within a single line. */
export function TextDiff({ before, after }: { before: string; after: string }) {
  const byLine = `${before}${after}`.includes("\n")
  const parts = useMemo(() => [...(byLine ? diffLines : diffWords)(before, after).entries()], [byLine, before, after])
  return (
    <div className="diff" data-by={byLine ? "line" : "word"}>
      {parts.map(([at, part]) => {
        const Part = part.startsWith("+") ? "ins" : part.startsWith("-") ? "del" : "span"
        return <Part key={at}>{byLine ? `${part.charAt(0)} ${part.slice(1)}` : part.slice(1)}</Part>
      })}
    </div>
  )
}

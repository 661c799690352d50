import type { ReactNode } from "react"
import { ApiError, messageOf } from "../api/client"
import type { Problem } from "../api/types"
import type { Tone } from "../model/status"

export const Callout = ({ tone, children }: { tone: Tone; children: ReactNode }) => (
  <div className="callout" data-tone={tone} role={tone === "bad" ? "alert" : undefined}>
    {children}
  </div>
)

export function ProblemText({ problem: { message, place } }: { problem: Problem }) {
  return (
    <span className="problem">
      {message}
      {place && <code>{place.line ? `${place.file}:${place.line}:${place.column}` : place.file}</code>}
    </span>
  )
}

export const problemKey = (problem: Problem) => JSON.stringify(problem)

/** A request that failed, with every place that the server found at fault. */
export function Failure({ error }: { error: unknown }) {
  const problems = error instanceof ApiError ? error.problems : []
  return (
    <Callout tone="bad">
      <span>{messageOf(error)}</span>
      {problems.map((problem) => (
        <ProblemText key={problemKey(problem)} problem={problem} />
      ))}
    </Callout>
  )
}

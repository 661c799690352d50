import type { ReactNode } from "react"
import { ApiError, messageOf } from "../api/client"
import type { Problem } from "../api/types"
import type { Tone } from "../model/status"
import { InlineCodeText } from "./InlineCodeText"

export const Callout = ({ tone, children }: { tone: Tone; children: ReactNode }) => (
  <div className="callout" data-tone={tone} role={tone === "bad" ? "alert" : undefined}>
    {typeof children === "string" ? (
      <span>
        <InlineCodeText text={children} />
      </span>
    ) : (
      children
    )}
  </div>
)

export function ProblemText({ problem: { message, place } }: { problem: Problem }) {
  return (
    <span className="problem">
      <span>
        <InlineCodeText text={message} />
      </span>
      {place && <code>{place.line ? `${place.file}:${place.line}:${place.column}` : place.file}</code>}
    </span>
  )
}

export const problemKey = (problem: Problem) => JSON.stringify(problem)

/** A request that failed, with every place that the server found at fault. */
export function ErrorCallout({ error }: { error: unknown }) {
  const problems = error instanceof ApiError ? error.problems : []
  // The server's message may quote the problems, which are listed below with their places.
  const quotes = (line: string) => problems.some(({ message }) => line.includes(message.split("\n")[0] || message))
  const lead = messageOf(error)
    .split("\n")
    .filter((line) => !quotes(line))
    .join("\n")
  return (
    <Callout tone="bad">
      {lead && (
        <span>
          <InlineCodeText text={lead} />
        </span>
      )}
      {problems.map((problem) => (
        <ProblemText key={problemKey(problem)} problem={problem} />
      ))}
    </Callout>
  )
}

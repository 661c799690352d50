import { useCallback, useEffect, useLayoutEffect, useRef, useState } from "react"
import { api } from "../api/client"
import type { LogLine, Operation } from "../api/types"
import { isWithin } from "../model/values"
import { useOpenProject, useProject } from "../store/project"
import { Callout, Failure } from "../ui/Callout"
import { useFetched } from "../ui/useFetched"
import { OPERATIONS } from "./operations"

const KEPT_LINES = 2000
// biome-ignore lint/suspicious/noControlCharactersInRegex: a terminal's colour codes start with one
const TERMINAL_CODES = /\u001b\[[0-?]*[ -/]*[@-~]/g

type Tail = { lines: LogLine[]; dropped: number; done: boolean; error?: unknown }

function useTail(operation: string, key: string | undefined): Tail {
  const { name: project } = useOpenProject()
  const connection = useProject((live) => live.connection)
  const [tail, setTail] = useState<Tail>({ lines: [], dropped: 0, done: false })
  useEffect(() => {
    if (connection !== "live") return
    const reader = new AbortController()
    async function follow() {
      let [offset, seen, done] = [0, 0, false]
      let lines: LogLine[] = []
      while (!done) {
        const page = await api.logs(project, operation, { offset, key }, reader.signal)
        ;[offset, seen, done] = [page.next, seen + page.lines.length, page.done]
        lines = [...lines, ...page.lines].slice(-KEPT_LINES)
        setTail({ lines, dropped: seen - lines.length, done })
      }
    }
    follow().catch((error: unknown) => reader.signal.aborted || setTail((last) => ({ ...last, error })))
    return () => reader.abort()
  }, [project, operation, key, connection])
  return tail
}

function Lines({ operation, of }: { operation: string; of: string | undefined }) {
  const { lines, dropped, done, error } = useTail(operation, of)
  const box = useRef<HTMLDivElement>(null)
  const atEnd = useRef(true)
  useLayoutEffect(() => {
    if (atEnd.current) box.current?.scrollTo({ top: box.current.scrollHeight })
  })
  return (
    <div
      ref={box}
      className="log"
      role="log"
      // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
      tabIndex={0}
      onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
        atEnd.current = scrollHeight - scrollTop - clientHeight < 24
      }}
    >
      {dropped > 0 && <p className="muted">{dropped} earlier lines are left out; `wirebay logs` prints them all.</p>}
      {lines.map(({ offset, time, key, resource, text }) => (
        <p key={offset}>
          <time dateTime={time}>{new Date(time).toTimeString().slice(0, 8)} </time>
          <b>{[key === of ? undefined : key, resource].filter(Boolean).join("/")} </b>
          {text.replace(TERMINAL_CODES, "")}
        </p>
      ))}
      {lines.length === 0 && <p className="muted">{done ? "Nothing was logged." : "Waiting for output…"}</p>}
      {error !== undefined && <Failure error={error} />}
    </div>
  )
}

const runsOf = (operation: Operation, of: string | undefined) =>
  Object.entries(operation.units).filter(([key]) => of === undefined || isWithin(key, of))

/** The logs of the recent operations: all of them, or those that ran the instance `of`. */
export function Logs({ of }: { of?: string }) {
  const { name: project } = useOpenProject()
  const latest = useProject(({ operation }) => `${operation?.id} ${operation?.status}`)
  const { data, error } = useFetched(
    useCallback(() => api.operations(project), [project]),
    latest,
  )
  const [picked, setPicked] = useState<string>()
  if (error !== undefined) return <Failure error={error} />
  if (!data) return null
  const operations = data.operations.filter(
    (operation) => of === undefined || runsOf(operation, of).some(([, run]) => run.outcome !== "unchanged"),
  )
  const shown = operations.find(({ id }) => id === picked) ?? operations[0]
  if (!shown) return <p className="blank">No recent operation has run {of ? "it" : "here"}.</p>
  const failures = runsOf(shown, of).filter(([, run]) => run.outcome === "failed")
  return (
    <>
      <select
        className="input"
        aria-label="Operation"
        value={shown.id}
        onChange={(event) => setPicked(event.target.value)}
      >
        {operations.map(({ id, type, status, startedAt }) => (
          <option key={id} value={id}>
            {`${OPERATIONS[type].title} · ${status} · ${new Date(startedAt).toLocaleString()}`}
          </option>
        ))}
      </select>
      {failures.length > 0 && (
        <Callout tone="bad">{failures.map(([key, run]) => `${key}: ${run.error ?? "failed"}`).join("\n")}</Callout>
      )}
      <Lines key={shown.id} operation={shown.id} of={of} />
    </>
  )
}

import { useEffect, useRef, useState } from "react"
import { api, UnreachableError } from "../api/client"
import type { LogLine } from "../api/types"
import { stripAnsi } from "../model/log"
import { useOpenProject, useProject } from "../store/project"

/** More rows than this would pass the greatest height that browsers give an element. */
const MAX_LINES = 500_000
const RETRY_MS = 1000

export type Line = LogLine & { plain: string }

type Log = { lines: Line[]; dropped: number; done: boolean; error?: unknown }

/** Log requests are long polls, which a proxy may time out. */
async function waitToRetry(error: unknown): Promise<undefined> {
  if (!(error instanceof UnreachableError)) throw error
  await new Promise((resume) => setTimeout(resume, RETRY_MS))
}

/** Follows one log, and goes on where it stopped after a lost connection. Key its component by the arguments. */
export function useLog(operation: string, key: string | undefined): Log {
  const { name: project } = useOpenProject()
  const connection = useProject((state) => state.connection)
  const [log, setLog] = useState<Log>({ lines: [], dropped: 0, done: false })
  const offset = useRef(0)
  useEffect(() => {
    if (connection !== "live") return
    const reader = new AbortController()
    async function follow() {
      for (;;) {
        const page = await api
          .logs(project, operation, { offset: offset.current, key }, reader.signal)
          .catch(waitToRetry)
        if (reader.signal.aborted) return
        if (!page) continue
        offset.current = page.next
        const fresh = page.lines.map((line) => ({ ...line, plain: stripAnsi(line.text) }))
        setLog((last) => {
          const lines = last.lines.concat(fresh)
          const over = Math.max(0, lines.length - MAX_LINES)
          return { lines: lines.slice(over), dropped: last.dropped + over, done: page.done }
        })
        if (page.done) return
      }
    }
    follow().catch((error: unknown) => reader.signal.aborted || setLog((last) => ({ ...last, error })))
    return () => reader.abort()
  }, [project, operation, key, connection])
  return log
}

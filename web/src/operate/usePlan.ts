import { useEffect, useRef, useState } from "react"
import { api } from "../api/client"
import type { Plan } from "../api/types"
import { useOpenProject, useProject } from "../store/project"
import type { Request } from "./operations"

/** Lets a burst of edits end before the plan is made again. */
const QUIET_MS = 400

type Answer = { request: Request; version: string; plan?: Plan; error?: unknown; replaced?: boolean }

/** The plan of a request, made again whenever the project changes. The last one stays until the next is in. */
export function usePlan(request: Request) {
  const { name: project, settled } = useOpenProject()
  const [attempt, setAttempt] = useState(0)
  const version = `${useProject((live) => live.revision)} ${attempt}`
  const [answer, setAnswer] = useState<Answer>()
  const asked = useRef<Request>(undefined)
  useEffect(() => {
    let wanted = true
    async function ask() {
      asked.current = request
      // The plan must include the edit that the click on Update has just ended.
      await settled()
      const plan = await api.plan(project, request)
      if (!wanted) return
      setAnswer((last) => {
        const replaced = last?.request === request && (last.replaced || last.plan?.id !== plan.id)
        return { request, version, plan, replaced }
      })
    }
    const timer = setTimeout(
      () => ask().catch((error: unknown) => wanted && setAnswer({ request, version, error })),
      asked.current === request ? QUIET_MS : 0,
    )
    return () => {
      wanted = false
      clearTimeout(timer)
    }
  }, [project, settled, request, version])
  return {
    ...answer,
    planning: answer?.request !== request || answer.version !== version,
    planAgain: () => setAttempt((last) => last + 1),
  }
}

import { useEffect, useRef, useState } from "react"
import { api } from "../api/client"
import type { Plan } from "../api/types"
import type { PlanRequest } from "../store/panels"
import { useOpenProject, useProject } from "../store/project"

/** Lets a burst of edits end before the plan is made again. */
const DEBOUNCE_MS = 400

type PlanResult = { request: PlanRequest; version: string; plan?: Plan; error?: unknown; replaced?: boolean }

/** The plan of a request, made again whenever the project changes. The last one stays until the next is in. */
export function usePlan(request: PlanRequest) {
  const { name: project, settled } = useOpenProject()
  const [attempt, setAttempt] = useState(0)
  const version = `${useProject((state) => state.revision)} ${attempt}`
  const [result, setResult] = useState<PlanResult>()
  const asked = useRef<PlanRequest>(undefined)
  useEffect(() => {
    let wanted = true
    async function fetchPlan() {
      asked.current = request
      // The plan must include the edit that the click on Update has just ended.
      await settled()
      const plan = await api.plan(project, request)
      if (!wanted) return
      setResult((last) => {
        const replaced = last?.request === request && (last.replaced || last.plan?.id !== plan.id)
        return { request, version, plan, replaced }
      })
    }
    const timer = setTimeout(
      () => fetchPlan().catch((error: unknown) => wanted && setResult({ request, version, error })),
      asked.current === request ? DEBOUNCE_MS : 0,
    )
    return () => {
      wanted = false
      clearTimeout(timer)
    }
  }, [project, settled, request, version])
  return {
    ...result,
    planning: result?.request !== request || result.version !== version,
    planAgain: () => setAttempt((last) => last + 1),
  }
}

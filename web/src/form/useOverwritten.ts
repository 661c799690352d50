import { use, useEffect, useRef, useState } from "react"
import { jsonEqual } from "../model/json"
import { useOpenProject } from "../store/project"
import { InBlueprintContext } from "./contexts"

/** A change from elsewhere this soon after ours was probably made without seeing ours. */
const CONCURRENT_EDIT_MS = 10_000

/** `lost` holds what this field wrote, if an edit from elsewhere replaced it just after. */
export function useOverwritten(value: unknown) {
  const { store } = useOpenProject()
  const shared = use(InBlueprintContext)
  const [lost, setLost] = useState<{ value: unknown }>()
  const last = useRef({ value, wroteAt: Number.NEGATIVE_INFINITY })
  useEffect(() => {
    const before = last.current
    if (jsonEqual(before.value, value)) return
    const elsewhere = store.getState().changedFrom === "elsewhere"
    if (!elsewhere) setLost(undefined)
    else if (performance.now() - before.wroteAt < CONCURRENT_EDIT_MS) setLost({ value: before.value })
    last.current = { value, wroteAt: elsewhere ? Number.NEGATIVE_INFINITY : before.wroteAt }
  }, [value, store])
  return {
    lost: shared && lost && !jsonEqual(lost.value, value) ? lost : undefined,
    wrote() {
      last.current.wroteAt = performance.now()
    },
    accept: () => setLost(undefined),
  }
}

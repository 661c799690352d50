import { useEffect } from "react"

/** Makes the browser ask before it leaves the page, until the returned function is called. */
export function guardUnload(): () => void {
  const guard = (event: Event) => event.preventDefault()
  addEventListener("beforeunload", guard)
  return () => removeEventListener("beforeunload", guard)
}

export const useUnloadGuard = (hasUnsavedWork: boolean) =>
  useEffect(() => (hasUnsavedWork ? guardUnload() : undefined), [hasUnsavedWork])

import { useEffect, useState } from "react"

const ARMING_DELAY_MS = 800

/** False for a moment after `value` changes, so that a press meant for the old one does not act on the new. */
export function useArmedAfterChange(value: string | boolean | undefined) {
  const [armedFor, setArmedFor] = useState(value)
  useEffect(() => {
    const timer = setTimeout(() => setArmedFor(value), ARMING_DELAY_MS)
    return () => clearTimeout(timer)
  }, [value])
  return armedFor === value
}

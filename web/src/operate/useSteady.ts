import { useEffect, useState } from "react"

const NOTICE_MS = 800

/** False for a moment after `value` changes, so that a press meant for the old one does not act on the new. */
export function useSteady(value: string | boolean | undefined) {
  const [noticed, setNoticed] = useState(value)
  useEffect(() => {
    const timer = setTimeout(() => setNoticed(value), NOTICE_MS)
    return () => clearTimeout(timer)
  }, [value])
  return noticed === value
}

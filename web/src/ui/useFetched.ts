import { useEffect, useState } from "react"

type Fetched<T> = { data?: T; error?: unknown }

/** The answer of `fetch`, asked again when it or `version` changes. The last answer stays until the next is in. */
export function useFetched<T>(fetch: () => Promise<T>, version?: unknown): Fetched<T> {
  const [fetched, setFetched] = useState<Fetched<T>>({})
  // biome-ignore lint/correctness/useExhaustiveDependencies: `version` is there only to ask again
  useEffect(() => {
    let wanted = true
    fetch().then(
      (data) => wanted && setFetched({ data }),
      (error: unknown) => wanted && setFetched({ error }),
    )
    return () => {
      wanted = false
    }
  }, [fetch, version])
  return fetched
}

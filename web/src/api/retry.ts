import { UnreachableError } from "./client"

const RETRY_MS = 1000

/**
 * Retries a request until the server answers. Meanwhile the browser asks for confirmation before it leaves the page.
 */
export async function retryWhileUnreachable<T>(request: () => Promise<T>): Promise<T> {
  const guard = (event: Event) => event.preventDefault()
  try {
    for (;;) {
      try {
        return await request()
      } catch (error) {
        if (!(error instanceof UnreachableError)) throw error
      }
      addEventListener("beforeunload", guard)
      await new Promise((resume) => setTimeout(resume, RETRY_MS))
    }
  } finally {
    removeEventListener("beforeunload", guard)
  }
}

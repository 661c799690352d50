import { guardUnload } from "../ui/unloadGuard"

const RETRY_MS = 1000

/** Retries a request while `isTransient` holds of its error. Meanwhile the browser asks before it leaves the page. */
export async function retryWhile<T>(
  isTransient: (error: unknown) => boolean,
  request: (isRetry: boolean) => Promise<T>,
): Promise<T> {
  let release: (() => void) | undefined
  try {
    for (let isRetry = false; ; isRetry = true) {
      try {
        return await request(isRetry)
      } catch (error) {
        if (!isTransient(error)) throw error
      }
      release ??= guardUnload()
      await new Promise((resume) => setTimeout(resume, RETRY_MS))
    }
  } finally {
    release?.()
  }
}

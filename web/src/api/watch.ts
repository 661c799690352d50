import type { Frame } from "./types"

type Watcher = { onFrame: (frame: Frame) => void; onLost: () => void }

const FIRST_RETRY_MS = 250
const LONGEST_RETRY_MS = 4000

/** Follows a project's frames, and connects again whenever the socket closes, until the returned function is called. */
export function watch(project: string, { onFrame, onLost }: Watcher): () => void {
  const url = `${location.origin.replace(/^http/, "ws")}/api/v1/projects/${encodeURIComponent(project)}/watch`
  let socket: WebSocket
  let retry: ReturnType<typeof setTimeout> | undefined
  let delay = FIRST_RETRY_MS

  function connect() {
    socket = new WebSocket(url)
    socket.onmessage = (message: MessageEvent<string>) => {
      delay = FIRST_RETRY_MS
      onFrame(JSON.parse(message.data))
    }
    socket.onclose = () => {
      onLost()
      retry = setTimeout(connect, delay)
      delay = Math.min(delay * 2, LONGEST_RETRY_MS)
    }
  }

  connect()
  return () => {
    clearTimeout(retry)
    socket.onmessage = null
    socket.onclose = null
    socket.close()
  }
}

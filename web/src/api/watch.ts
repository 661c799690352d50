import type { Frame } from "./types"

type Watcher = { onFrame: (frame: Frame) => void; onLost: () => void; onRevoked: (reason: string) => void }

/** The page is left to the user for this long after each frame. What arrives meanwhile becomes one frame. */
const REST_MS = 100
const FIRST_RETRY_MS = 250
const LONGEST_RETRY_MS = 4000
/** After this long without a message, the server is asked for one. A frozen server or a dead link closes no socket. */
const QUIET_MS = 4000
/** How long it then has, and how long a new socket has for its snapshot. */
const PATIENCE_MS = 8000
/** The close code with which the server says that the token is revoked, or the session has ended. */
const REVOKED = 1008

/** Follows a project's frames, connecting again as needed, until the token is revoked or the returned function is called. */
export function watch(project: string, { onFrame, onLost, onRevoked }: Watcher): () => void {
  const url = `${location.origin.replace(/^http/, "ws")}/api/v1/projects/${encodeURIComponent(project)}/watch`
  let socket: WebSocket
  let retry: ReturnType<typeof setTimeout> | undefined
  let delay = FIRST_RETRY_MS
  let resting: ReturnType<typeof setTimeout> | undefined
  let silence: ReturnType<typeof setTimeout> | undefined
  let patience = PATIENCE_MS
  const waiting: Frame[] = []

  function flush() {
    clearTimeout(resting)
    resting = undefined
    if (waiting.length === 0) return
    for (const frame of waiting.splice(0)) onFrame(frame)
    // React renders in a microtask, and the rest begins after that.
    resting = setTimeout(() => (resting = setTimeout(flush, REST_MS)))
  }

  function receive(frame: Frame) {
    const last = waiting.at(-1)
    if (last && last.type !== "snapshot" && frame.type !== "snapshot") last.events = last.events.concat(frame.events)
    else waiting.push(frame)
    if (resting === undefined) flush()
  }

  function hangUp() {
    clearTimeout(silence)
    socket.onmessage = null
    socket.onclose = null
    socket.close()
  }

  function reconnect() {
    hangUp()
    flush()
    onLost()
    retry = setTimeout(connect, delay)
    delay = Math.min(delay * 2, LONGEST_RETRY_MS)
  }

  function expectMessage() {
    silence = setTimeout(() => {
      // A large snapshot on a slow link must get through in the end.
      patience *= 2
      reconnect()
    }, patience)
  }

  function ping() {
    socket.send("ping")
    expectMessage()
  }

  function connect() {
    socket = new WebSocket(url)
    expectMessage()
    socket.onmessage = ({ data }: MessageEvent<string>) => {
      delay = FIRST_RETRY_MS
      patience = PATIENCE_MS
      clearTimeout(silence)
      silence = setTimeout(ping, QUIET_MS)
      if (data !== "pong") receive(JSON.parse(data))
    }
    socket.onclose = ({ code, reason }) => {
      if (code !== REVOKED) return reconnect()
      hangUp()
      onRevoked(reason)
    }
  }

  connect()
  return () => {
    clearTimeout(retry)
    clearTimeout(resting)
    hangUp()
  }
}

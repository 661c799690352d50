import type { Frame } from "./types"

type WatchHandlers = { onFrame: (frame: Frame) => void; onLost: () => void; onRevoked: (reason: string) => void }

/** Frames that arrive this soon after a render are merged into one, so that a busy project cannot starve user input. */
const THROTTLE_MS = 100
const FIRST_RETRY_MS = 250
const MAX_RETRY_MS = 4000
/** The heartbeat's idle time. A frozen server or a dead link closes no socket, so only a ping detects it. */
const PING_AFTER_MS = 4000
/** How long to wait for the answer to a ping, or for a new socket's snapshot. */
const RESPONSE_TIMEOUT_MS = 8000
/** The close code with which the server says that the token is revoked, or the session has ended. */
const CLOSE_CODE_REVOKED = 1008

/** Follows a project's frames, connecting again as needed, until the token is revoked or the returned function is called. */
export function watch(project: string, { onFrame, onLost, onRevoked }: WatchHandlers): () => void {
  const url = `${location.origin.replace(/^http/, "ws")}/api/v1/projects/${encodeURIComponent(project)}/watch`
  let socket: WebSocket
  let retry: ReturnType<typeof setTimeout> | undefined
  let delay = FIRST_RETRY_MS
  let throttleTimer: ReturnType<typeof setTimeout> | undefined
  let heartbeatTimer: ReturnType<typeof setTimeout> | undefined
  let responseTimeout = RESPONSE_TIMEOUT_MS
  const buffered: Frame[] = []

  function flush() {
    clearTimeout(throttleTimer)
    throttleTimer = undefined
    if (buffered.length === 0) return
    for (const frame of buffered.splice(0)) onFrame(frame)
    // React renders in a microtask, so the outer timeout starts the throttle only after the render.
    throttleTimer = setTimeout(() => (throttleTimer = setTimeout(flush, THROTTLE_MS)))
  }

  function receive(frame: Frame) {
    const last = buffered.at(-1)
    if (last && last.type !== "snapshot" && frame.type !== "snapshot") last.events = last.events.concat(frame.events)
    else buffered.push(frame)
    if (throttleTimer === undefined) flush()
  }

  function closeSocket() {
    clearTimeout(heartbeatTimer)
    socket.onmessage = null
    socket.onclose = null
    socket.close()
  }

  function reconnect() {
    closeSocket()
    flush()
    onLost()
    retry = setTimeout(connect, delay)
    delay = Math.min(delay * 2, MAX_RETRY_MS)
  }

  function expectMessage() {
    heartbeatTimer = setTimeout(() => {
      // Back off, or a large snapshot on a slow link would time out on every attempt.
      responseTimeout *= 2
      reconnect()
    }, responseTimeout)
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
      responseTimeout = RESPONSE_TIMEOUT_MS
      clearTimeout(heartbeatTimer)
      heartbeatTimer = setTimeout(ping, PING_AFTER_MS)
      if (data !== "pong") receive(JSON.parse(data))
    }
    socket.onclose = ({ code, reason }) => {
      if (code !== CLOSE_CODE_REVOKED) return reconnect()
      closeSocket()
      onRevoked(reason)
    }
  }

  connect()
  return () => {
    clearTimeout(retry)
    clearTimeout(throttleTimer)
    closeSocket()
  }
}

import { ApiError } from "./client"
import type { TerminalControl, TerminalEvent, TerminalRequest, WindowSize } from "./types"

/** The most bytes that either side sends before the other acknowledges them. */
const WINDOW = 512 * 1024
const CHUNK = 32 * 1024
/** Output is acknowledged in steps of this size, so that a keystroke costs one message each way. */
const ACK_EVERY = WINDOW / 8

type TerminalHandlers = {
  onOpened: () => void
  /** No more than a window of output comes until `consumed` is called. */
  onOutput: (bytes: Uint8Array, consumed: () => void) => void
  /** With the exit status, or with why there is none. */
  onEnded: (end: number | ApiError) => void
}

export type TerminalConnection = ReturnType<typeof connectTerminal>

export function connectTerminal(project: string, key: string, request: TerminalRequest, handlers: TerminalHandlers) {
  const path = `projects/${encodeURIComponent(project)}/instances/${encodeURIComponent(key)}/terminal`
  const socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}/api/v1/${path}`)
  socket.binaryType = "arraybuffer"
  const unsent: Uint8Array<ArrayBuffer>[] = []
  let room = WINDOW
  let consumed = 0
  let pendingSize: WindowSize | undefined

  const isOpen = () => socket.readyState === WebSocket.OPEN
  const control = (message: TerminalControl) => isOpen() && socket.send(JSON.stringify(message))

  function flush() {
    for (let chunk = unsent[0]; chunk && chunk.length <= room && isOpen(); chunk = unsent[0]) {
      room -= chunk.length
      socket.send(chunk)
      unsent.shift()
    }
  }

  function acknowledge(bytes: number) {
    consumed += bytes
    if (consumed < ACK_EVERY) return
    control({ type: "ack", bytes: consumed })
    consumed = 0
  }

  function close() {
    socket.onmessage = null
    socket.onclose = null
    socket.close()
  }

  function end(how: number | ApiError) {
    close()
    handlers.onEnded(how)
  }

  function receive(event: TerminalEvent) {
    if (event.type === "opened") handlers.onOpened()
    else if (event.type === "exited") end(event.status)
    else if (event.type === "failed") end(new ApiError(event))
    else {
      room += event.bytes
      flush()
    }
  }

  socket.onopen = () => {
    socket.send(JSON.stringify(request))
    if (pendingSize) control({ type: "resize", size: pendingSize })
    flush()
  }
  socket.onmessage = ({ data }: MessageEvent<string | ArrayBuffer>) => {
    if (typeof data === "string") receive(JSON.parse(data))
    else handlers.onOutput(new Uint8Array(data, 1), () => acknowledge(data.byteLength - 1))
  }
  socket.onclose = () => end(new ApiError({ code: "unavailable", detail: "The connection to the server was lost." }))

  return {
    write(bytes: Uint8Array<ArrayBuffer>) {
      for (let at = 0; at < bytes.length; at += CHUNK) unsent.push(bytes.subarray(at, at + CHUNK))
      flush()
    },
    resize(size: WindowSize) {
      pendingSize = size
      control({ type: "resize", size })
    },
    close,
  }
}

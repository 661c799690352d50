import { create } from "zustand"
import { messageOf } from "../api/client"

type Undoable = { message: string; undo: () => void }

export const useNotices = create<{ messages: string[]; undoable?: Undoable | undefined }>(() => ({ messages: [] }))

/** Says what the last edit removed, beside a button that brings it back. */
export const offerUndo = (undoable: Undoable | undefined) => useNotices.setState({ undoable })

export const dismiss = (message: string) =>
  useNotices.setState(({ messages }) => ({ messages: messages.filter((other) => other !== message) }))

/** Shows a refusal or a failure until it is dismissed or pushed out by newer ones. */
export const notify = (message: string) =>
  useNotices.setState(({ messages }) => ({
    messages: [...messages.filter((other) => other !== message), message].slice(-3),
  }))

/** A notice that goes by itself, for a refusal that lost nothing. */
export function hint(message: string) {
  notify(message)
  setTimeout(() => dismiss(message), 8000)
}

export const report = (error: unknown) => notify(messageOf(error))

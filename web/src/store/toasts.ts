import { create } from "zustand"
import { ApiError, messageOf } from "../api/client"

type Undoable = { message: string; undo: () => void }

export const useToastStore = create<{ messages: string[]; undoable?: Undoable | undefined }>(() => ({ messages: [] }))

const BRIEF_TOAST_MS = 6000
let briefToast: { message: string; timer: ReturnType<typeof setTimeout> } | undefined

function dismissBriefToast() {
  if (!briefToast) return
  clearTimeout(briefToast.timer)
  dismiss(briefToast.message)
  briefToast = undefined
}

/** Shows a toast with Undo for what the last edit removed, or hides it. Also dismisses any brief toast. */
export function offerUndo(undoable: Undoable | undefined) {
  dismissBriefToast()
  useToastStore.setState({ undoable })
}

export const dismiss = (message: string) =>
  useToastStore.setState(({ messages }) => ({ messages: messages.filter((other) => other !== message) }))

/** Shows a refusal or a failure until it is dismissed or pushed out by newer ones. */
export const notify = (message: string) =>
  useToastStore.setState(({ messages }) => ({
    messages: [...messages.filter((other) => other !== message), message].slice(-3),
  }))

/** A toast that closes after a timeout or at the next edit, for a refusal that lost nothing. */
export function notifyBriefly(message: string) {
  dismissBriefToast()
  notify(message)
  briefToast = { message, timer: setTimeout(dismissBriefToast, BRIEF_TOAST_MS) }
}

export function notifyError(error: unknown) {
  // The sign-in page already explains an unauthorized request.
  if (!(error instanceof ApiError && error.code === "unauthorized")) notify(messageOf(error))
}

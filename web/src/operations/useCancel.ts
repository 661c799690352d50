import { useState } from "react"
import { api } from "../api/client"
import { useOpenProject } from "../store/project"
import { notifyError } from "../store/toasts"

/** `sent` is true from the request on, unless it fails. The server takes a second cancel, from anyone, as the order to kill. */
export function useCancel(operationId: string) {
  const { name: project } = useOpenProject()
  const [sent, setSent] = useState(false)
  function cancel() {
    setSent(true)
    api.cancel(project, operationId).catch((error: unknown) => {
      setSent(false)
      notifyError(error)
    })
  }
  return { sent, cancel }
}

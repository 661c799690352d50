import { notify, notifyError } from "../store/toasts"

/** Resolves to whether the text is on the clipboard. If it is not, a toast says why. */
export async function copyToClipboard(text: string): Promise<boolean> {
  try {
    if (navigator.clipboard) await navigator.clipboard.writeText(text)
    else notify("The browser allows copying only over HTTPS or on localhost. Select the text instead.")
    return Boolean(navigator.clipboard)
  } catch (error) {
    notifyError(error)
    return false
  }
}

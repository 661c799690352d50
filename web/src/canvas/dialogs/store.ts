import { flushSync } from "react-dom"
import { create } from "zustand"
import type { Position } from "../../api/types"
import type { Port } from "../../model/wires"
import { selectedCardIds } from "../../store/selection"
import { focusCard } from "../commands/navigate"

/** With `start`, the palette offers only the components that can be wired to that port. */
type CanvasDialog =
  | { kind: "palette"; start?: Port; at?: Position; search?: string }
  | { kind: "wires"; id: string }
  | { kind: "fact"; id: string; label: string }
  | { kind: "component" | "move"; ids: string[] }
  | { kind: "protected"; names: string[]; remove: () => void }
  | { kind: "find" | "keys" | "plugin" }

export const useDialogStore = create<{ dialog?: CanvasDialog | undefined }>(() => ({}))

export const openDialog = (dialog: CanvasDialog) => useDialogStore.setState({ dialog })

export const closeDialog = () => useDialogStore.setState({ dialog: undefined })

export const openPalette = () => openDialog({ kind: "palette" })

/** Closes the dialog synchronously, so that its focus trap is gone before the selected card is focused. */
export function closeDialogAndRefocus() {
  flushSync(closeDialog)
  const [id] = selectedCardIds()
  if (id !== undefined) focusCard(id, 0)
}

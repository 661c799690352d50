import { create } from "zustand"
import type { Position } from "../../api/types"
import type { Port } from "../../model/wires"

/** The dialogs of drawing. With `start`, the palette offers what can be wired to that port. */
type CanvasDialog =
  | { kind: "palette"; start?: Port; at?: Position; search?: string }
  | { kind: "wires"; id: string }
  | { kind: "component"; ids: string[] }
  | { kind: "protected"; names: string[]; remove: () => void }
  | { kind: "find" | "keys" | "plugin" }

export const useDialogStore = create<{ dialog?: CanvasDialog | undefined }>(() => ({}))

export const openDialog = (dialog: CanvasDialog) => useDialogStore.setState({ dialog })

export const closeDialog = () => useDialogStore.setState({ dialog: undefined })

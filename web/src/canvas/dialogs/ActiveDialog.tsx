import { FactDialog } from "../../facts/FactDialog"
import { AddPluginDialog } from "./AddPluginDialog"
import { CommandPalette } from "./CommandPalette"
import { FindDialog } from "./FindDialog"
import { MoveDialog } from "./MoveDialog"
import { RemoveProtectedDialog } from "./RemoveProtectedDialog"
import { SaveComponentDialog } from "./SaveComponentDialog"
import { ShortcutsDialog } from "./ShortcutsDialog"
import { useDialogStore } from "./store"
import { WirePicker } from "./WirePicker"

export function ActiveDialog() {
  const dialog = useDialogStore((state) => state.dialog)
  switch (dialog?.kind) {
    case "palette":
      return <CommandPalette start={dialog.start} at={dialog.at} search={dialog.search} />
    case "plugin":
      return <AddPluginDialog />
    case "wires":
      return <WirePicker id={dialog.id} />
    case "fact":
      return <FactDialog id={dialog.id} label={dialog.label} />
    case "component":
      return <SaveComponentDialog ids={dialog.ids} />
    case "move":
      return <MoveDialog ids={dialog.ids} />
    case "protected":
      return <RemoveProtectedDialog names={dialog.names} remove={dialog.remove} />
    case "find":
      return <FindDialog />
    case "keys":
      return <ShortcutsDialog />
    default:
      return null
  }
}

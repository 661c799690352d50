import { Modal } from "../../ui/Modal"
import { formatShortcut } from "../commands/keys"
import { COMMANDS } from "../commands/table"
import { closeDialogAndRefocus } from "./store"

/** The plan's panel binds this key itself. */
const APPLY = { title: "Apply the plan", keys: ["Mod+Enter"] }
const LISTED = { ...COMMANDS, Operate: [...(COMMANDS.Operate ?? []), APPLY] }

export const ShortcutsDialog = () => (
  <Modal title="Keys" variant="wide" onClose={closeDialogAndRefocus}>
    <div className="key-list">
      {Object.entries(LISTED).map(([group, commands]) => (
        <section key={group}>
          <h3>{group}</h3>
          <dl>
            {commands.map(({ title, keys }) => (
              <div key={title}>
                <dt>{title}</dt>
                <dd>
                  {keys.map((chord) => (
                    <kbd key={chord}>{formatShortcut(chord)}</kbd>
                  ))}
                </dd>
              </div>
            ))}
          </dl>
        </section>
      ))}
    </div>
  </Modal>
)

import { Modal } from "../ui/Modal"
import { COMMANDS, spelled } from "./commands"
import { leavePicker } from "./Picker"

export const KeyList = () => (
  <Modal title="Keys" look="wide" onClose={leavePicker}>
    <div className="key-list">
      {Object.entries(COMMANDS).map(([group, commands]) => (
        <section key={group}>
          <h3>{group}</h3>
          <dl>
            {commands.map(({ title, keys }) => (
              <div key={title}>
                <dt>{title}</dt>
                <dd>
                  {keys.map((chord) => (
                    <kbd key={chord}>{spelled(chord)}</kbd>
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

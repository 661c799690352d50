import { createContext, use, useEffect, useRef, useState } from "react"
import { jsonEqual } from "../model/json"
import { useOpenProject } from "../store/project"

/** A change from elsewhere this soon after ours was probably made without seeing ours. */
const CONCURRENT_EDIT_MS = 10_000

type Props = { mine: string; theirs: string; onMine: () => void; onTheirs: () => void }

/** Two values for one field, and the choice between them. */
export function FieldConflict({ mine, theirs, onMine, onTheirs }: Props) {
  const sides = [
    { label: "Yours", text: mine, action: "Keep mine", choose: onMine },
    { label: "Theirs", text: theirs, action: "Take theirs", choose: onTheirs },
  ]
  return (
    <div className="callout clash" data-tone="warn" role="alert">
      <strong>This was also changed elsewhere.</strong>
      {sides.map(({ label, text, action, choose }) => (
        <div key={label}>
          <span className="muted">{label}</span>
          <code>{text || "(not set)"}</code>
          <button
            type="button"
            className="button"
            onClick={(event) => {
              event.currentTarget.closest(".field")?.querySelector<HTMLElement>(".input, .switch")?.focus()
              choose()
            }}
          >
            {action}
          </button>
        </div>
      ))}
    </div>
  )
}

/** False around fields whose values are not in the blueprint, which nobody else can overwrite. */
export const InBlueprintContext = createContext(true)

/** `lost` holds what this field wrote, if an edit from elsewhere replaced it just after. */
export function useOverwritten(value: unknown) {
  const { store } = useOpenProject()
  const shared = use(InBlueprintContext)
  const [lost, setLost] = useState<{ value: unknown }>()
  const last = useRef({ value, wroteAt: Number.NEGATIVE_INFINITY })
  useEffect(() => {
    const before = last.current
    if (jsonEqual(before.value, value)) return
    const elsewhere = store.getState().changedFrom === "elsewhere"
    if (!elsewhere) setLost(undefined)
    else if (performance.now() - before.wroteAt < CONCURRENT_EDIT_MS) setLost({ value: before.value })
    last.current = { value, wroteAt: elsewhere ? Number.NEGATIVE_INFINITY : before.wroteAt }
  }, [value, store])
  return {
    lost: shared && lost && !jsonEqual(lost.value, value) ? lost : undefined,
    wrote() {
      last.current.wroteAt = performance.now()
    },
    accept: () => setLost(undefined),
  }
}

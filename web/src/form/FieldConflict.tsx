import { useUnloadGuard } from "../ui/unloadGuard"

type Props = { mine: string; theirs: string; onMine: () => void; onTheirs: () => void }

/** Offers the choice between the user's value for a field and one that was written elsewhere. */
export function FieldConflict({ mine, theirs, onMine, onTheirs }: Props) {
  useUnloadGuard(true)
  const sides = [
    { label: "Yours", text: mine, action: "Keep mine", choose: onMine },
    { label: "Theirs", text: theirs, action: "Take theirs", choose: onTheirs },
  ]
  return (
    <div className="callout field-conflict" data-tone="warn" role="alert">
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

import type { InstanceState } from "../api/types"
import { Callout } from "../ui/Callout"
import { InlineCodeText } from "../ui/InlineCodeText"
import { Drift } from "./Drift"

export function OutdatedReasons({ state }: { state: InstanceState | undefined }) {
  if (state?.status !== "created" || state.orphaned || state.outdated.length === 0) return null
  return (
    <Callout tone="warn">
      <strong>Why an update would run it</strong>
      {state.outdated.map(({ message, changes = [] }) => (
        <div key={message}>
          <InlineCodeText text={message.charAt(0).toUpperCase() + message.slice(1)} />
          <Drift changes={changes} />
        </div>
      ))}
    </Callout>
  )
}

import type { InstanceState } from "../api/types"
import { reasonChanges } from "../model/reasons"
import { Changes } from "../operations/Changes"
import { Callout } from "../ui/Callout"
import { InlineCodeText } from "../ui/InlineCodeText"
import { Drift } from "./Drift"

export function OutdatedReasons({ state }: { state: InstanceState | undefined }) {
  if (state?.status !== "created" || state.orphaned || state.outdated.length === 0) return null
  return (
    <Callout tone="warn">
      <strong>Why an update would run it</strong>
      {state.outdated.map((reason) => (
        <div key={reason.message}>
          <InlineCodeText text={reason.message.charAt(0).toUpperCase() + reason.message.slice(1)} />
          {reason.kind === "drifted" ? (
            <Drift changes={reason.changes ?? []} />
          ) : (
            <Changes changes={reasonChanges(reason)} />
          )}
        </div>
      ))}
      {state.outdated.some(({ abridged }) => abridged) && (
        <div>Some values are cut short. A plan shows them whole.</div>
      )}
    </Callout>
  )
}

import { use } from "react"
import type { Instance } from "../api/types"
import { ReadOnlyContext } from "../form/contexts"
import { useLibrary } from "../store/library"
import { useOpenProject } from "../store/project"
import { Callout } from "../ui/Callout"

/** Offers the components whose `formerly` names the instance's type. */
export function SuccessorCallout({ instance: { id, type } }: { instance: Instance }) {
  const { edit } = useOpenProject()
  const readOnly = use(ReadOnlyContext)
  const successors = [...useLibrary().components.values()].filter(({ formerly }) => formerly?.includes(type))
  if (readOnly || successors.length === 0) return null
  return (
    <Callout tone="idle">
      <span>Another type can take over what is deployed, with no recreate.</span>
      {successors.map((successor) => (
        <div key={successor.type} className="row">
          <button type="button" className="button" onClick={() => edit({ [id]: { type: successor.type } })}>
            Change to {successor.type}
          </button>
        </div>
      ))}
    </Callout>
  )
}

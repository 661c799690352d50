import { Unplug } from "lucide-react"
import { use, useEffect, useState } from "react"
import { api } from "../api/client"
import type { Instance } from "../api/types"
import { DraftInput, ReadOnlyContext } from "../form/DraftInput"
import { usePermissionDenial } from "../store/permissions"
import { useOpenProject, useProject, useRunning } from "../store/project"
import { notifyError } from "../store/toasts"
import { Callout } from "../ui/Callout"
import { ConfirmDialog } from "../ui/ConfirmDialog"
import { Status } from "../ui/Status"
import { useFetched } from "../ui/useFetched"

const POLL_MS = 5000

/** No frame tells that a runner came or went. */
function useConnectedRunners(): string[] | undefined {
  const [tick, setTick] = useState(0)
  useEffect(() => {
    const timer = setInterval(() => setTick((last) => last + 1), POLL_MS)
    return () => clearInterval(timer)
  }, [])
  return useFetched(api.runners, tick).data?.flatMap(({ name, connected }) => (connected ? name : []))
}

export function RunnerField({ instance: { id, runner } }: { instance: Instance }) {
  const { edit } = useOpenProject()
  const readOnly = use(ReadOnlyContext)
  const connected = useConnectedRunners()
  const suggestions = readOnly ? [] : (connected?.filter((name) => name !== runner) ?? [])
  function set(name: string) {
    if (!/^[\w-]{0,64}$/.test(name)) throw new Error("A runner's name is 1 to 64 of A-Z a-z 0-9 _ -.")
    edit({ [id]: { runner: name || null } })
  }
  return (
    <div className="field">
      <div className="field-head">
        <label htmlFor="instance-runner">Runner</label>
        {runner &&
          connected &&
          (connected.includes(runner) ? (
            <Status tone="good" label="Connected" />
          ) : (
            <Status tone="warn" label="Not connected" />
          ))}
      </div>
      <DraftInput id="instance-runner" value={runner ?? ""} placeholder="The server's default" onCommit={set} />
      {suggestions.length > 0 && (
        <div className="offers">
          <span className="muted">Run on</span>
          {suggestions.map((name) => (
            <button key={name} type="button" className="button" aria-label={`Run on ${name}`} onClick={() => set(name)}>
              {name}
            </button>
          ))}
        </div>
      )}
      <p className="field-notes">
        The machine that applies it. A change leaves behind what only the old one can reach.
      </p>
    </div>
  )
}

/** The runners that block a unit, or any unit of a composite, with commas between. */
export const useBlockingRunners = (id: string) =>
  useProject(({ states, children }) => {
    const below = (key: string): string[] => [key, ...(children.get(key) ?? []).flatMap(below)]
    return [...new Set(below(id).flatMap((key) => states.get(key)?.blockedBy ?? []))].join(", ")
  })

export function BlockedCallout({ id, runners }: { id: string; runners: string }) {
  const { name: project } = useOpenProject()
  const denial = usePermissionDenial("admin")
  const running = useRunning()
  const [confirming, setConfirming] = useState(false)
  return (
    <Callout tone="warn">
      <strong className="row">
        <Unplug /> The runner {runners} is out of touch
      </strong>
      It began a write and has not reported how it ended. Nothing can run here until it is back, or an admin releases
      this instance.
      {!denial && (
        <div className="row">
          <button
            type="button"
            className="button danger"
            disabled={running}
            title={running ? "An operation is running." : undefined}
            onClick={() => setConfirming(true)}
          >
            Release…
          </button>
        </div>
      )}
      {confirming && (
        <ConfirmDialog
          action="Release"
          subject={id}
          keep="Keep waiting"
          onConfirm={() => api.release(project, id).catch(notifyError)}
          onClose={() => setConfirming(false)}
        >
          {`Make sure first that ${runners} has stopped: if it is still writing, the next update could make the same object twice. Its open writes are then in doubt, and what it reports later is discarded.`}
        </ConfirmDialog>
      )}
    </Callout>
  )
}

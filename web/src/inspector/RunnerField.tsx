import { use, useEffect, useState } from "react"
import { api } from "../api/client"
import type { Instance } from "../api/types"
import { ReadOnlyContext } from "../form/contexts"
import { DraftInput } from "../form/DraftInput"
import { useOpenProject } from "../store/project"
import { Status } from "../ui/Status"
import { useFetched } from "../ui/useFetched"

const POLL_MS = 5000

/** Polls, because the WebSocket does not report runners that connect or disconnect. */
function useConnectedRunners(project: string): string[] | undefined {
  const [tick, setTick] = useState(0)
  useEffect(() => {
    const timer = setInterval(() => setTick((last) => last + 1), POLL_MS)
    return () => clearInterval(timer)
  }, [])
  const serving = useFetched(api.runners, tick).data?.filter(({ projects }) => projects?.includes(project) ?? true)
  return serving?.flatMap(({ name, connected }) => (connected ? name : []))
}

export function RunnerField({ instance: { id, runner } }: { instance: Instance }) {
  const { edit, name: project } = useOpenProject()
  const readOnly = use(ReadOnlyContext)
  const connected = useConnectedRunners(project)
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
        <div className="suggestions">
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

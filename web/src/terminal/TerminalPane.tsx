import { type ReactNode, type RefObject, useCallback, useEffect, useRef, useState } from "react"
import { api } from "../api/client"
import { useOpenProject } from "../store/project"
import type { TerminalTab } from "../store/terminals"
import { Callout, ErrorCallout } from "../ui/Callout"
import { useUnloadGuard } from "../ui/unloadGuard"
import { useFetched } from "../ui/useFetched"
import { startEmulator, type TerminalState } from "./emulator"

type Props = { tab: TerminalTab; isActive: boolean; leaveTo: RefObject<HTMLElement | null> }

/** Each attempt starts afresh, with the servers as they are then. */
export function TerminalPane(props: Props) {
  const [attempt, setAttempt] = useState(0)
  const again = (
    <button type="button" className="button" onClick={() => setAttempt(attempt + 1)}>
      Open again
    </button>
  )
  const Pane = props.tab.action ? Screen : ServerShell
  return <Pane key={attempt} {...props} again={again} />
}

type AttemptProps = Props & { again: ReactNode }

/** Asks which server, if the instance has several. */
function ServerShell(props: AttemptProps) {
  const project = useOpenProject().name
  const { key } = props.tab
  const { data: servers, error } = useFetched(useCallback(() => api.servers(project, key), [project, key]))
  const [chosen, choose] = useState<string>()
  const server = servers?.length === 1 ? servers[0] : chosen
  if (server !== undefined) return <Screen {...props} server={server} />
  return (
    <div className="terminal-note">
      {error !== undefined && <ErrorCallout error={error} />}
      {error !== undefined && props.again}
      {servers && <span>Log in to</span>}
      {servers?.map((name) => (
        <button key={name} type="button" className="button" onClick={() => choose(name)}>
          {name}
        </button>
      ))}
    </div>
  )
}

function Screen({ tab, server, isActive, leaveTo, again }: AttemptProps & { server?: string }) {
  const project = useOpenProject().name
  const element = useRef<HTMLDivElement>(null)
  const emulator = useRef<ReturnType<typeof startEmulator>>(undefined)
  const [state, setState] = useState<TerminalState>("connecting")
  useUnloadGuard(state === "open")
  useEffect(() => {
    if (!element.current) return
    const { key, action = null, args = {} } = tab
    const target = { project, key, request: { action, args, server: server ?? null } }
    emulator.current = startEmulator(element.current, target, setState, () => leaveTo.current?.focus())
    return emulator.current.dispose
  }, [project, tab, server, leaveTo])
  useEffect(() => {
    if (isActive) emulator.current?.focus()
  }, [isActive])
  return (
    <>
      <div ref={element} className="terminal-screen" />
      {state !== "open" && (
        <div className="terminal-note" role="status">
          {state === "connecting" && "Connecting…"}
          {typeof state === "number" && (
            <Callout tone={state === 0 ? "idle" : "warn"}>{`It exited with the status ${state}.`}</Callout>
          )}
          {typeof state === "object" && <ErrorCallout error={state} />}
          {state !== "connecting" && again}
        </div>
      )}
    </>
  )
}

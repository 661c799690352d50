import * as Tabs from "@radix-ui/react-tabs"
import { useCallback, useEffect, useState } from "react"
import { api } from "../api/client"
import type { Operation } from "../api/types"
import { pluralize } from "../model/text"
import { showHistory, usePanelStore } from "../store/panels"
import { useOpenProject } from "../store/project"
import { ErrorCallout } from "../ui/Callout"
import { Modal } from "../ui/Modal"
import { Status } from "../ui/Status"
import { useFetched } from "../ui/useFetched"
import { LogView } from "./LogView"
import { operationStatus } from "./labels"
import { OperationChanges } from "./OperationChanges"
import { OperationSource, shortCommit } from "./OperationSource"
import { formatDuration, Timeline } from "./Timeline"
import { useHistory } from "./useHistory"
import "./history.css"

const POLL_MS = 1000

/** Polls a running operation, because the WebSocket reports a unit's outcome but not its times. */
function usePolledOperation(listed: Operation): Operation {
  const { name: project } = useOpenProject()
  const { id, status } = listed
  const [tick, setTick] = useState(0)
  useEffect(() => {
    if (status !== "running") return
    const timer = setInterval(() => setTick((last) => last + 1), POLL_MS)
    return () => clearInterval(timer)
  }, [status])
  const fetch = useCallback(
    async () => (status === "running" ? api.operation(project, id) : undefined),
    [project, id, status],
  )
  return useFetched(fetch, tick).data ?? listed
}

function Detail({ listed, tab, setTab }: { listed: Operation; tab: string; setTab: (tab: string) => void }) {
  const operation = usePolledOperation(listed)
  const [unit, setUnit] = useState("")
  function showLog(key: string) {
    setUnit(key)
    setTab("Log")
  }
  return (
    <Tabs.Root className="tabs" value={tab} onValueChange={setTab}>
      <OperationSource operation={operation} />
      <Tabs.List aria-label="Parts of the operation">
        <Tabs.Trigger value="Timeline">Timeline</Tabs.Trigger>
        <Tabs.Trigger value="Changes">Changes</Tabs.Trigger>
        <Tabs.Trigger value="Log">Log</Tabs.Trigger>
      </Tabs.List>
      <Tabs.Content value="Timeline" className="pane">
        <Timeline operation={operation} onLog={showLog} />
      </Tabs.Content>
      <Tabs.Content value="Changes" className="pane">
        <OperationChanges operation={operation} />
      </Tabs.Content>
      <Tabs.Content value="Log" className="pane">
        <select className="input" aria-label="Unit" value={unit} onChange={(event) => setUnit(event.target.value)}>
          <option value="">All units</option>
          {Object.keys(operation.units).map((key) => (
            <option key={key}>{key}</option>
          ))}
        </select>
        <LogView key={unit} operation={operation.id} of={unit || undefined} />
      </Tabs.Content>
    </Tabs.Root>
  )
}

function Entry({ operation }: { operation: Operation }) {
  const { startedAt, finishedAt, instanceIds, units, launchedBy } = operation
  const took = finishedAt && formatDuration(Date.parse(finishedAt) - Date.parse(startedAt))
  const when = new Date(startedAt).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" })
  const origin = [launchedBy && `by ${launchedBy}`, shortCommit(operation)].filter(Boolean).join(" · ")
  return (
    <>
      <Status {...operationStatus(operation)} />
      <span className="muted">{took}</span>
      <span className="muted truncate">{`${when} · ${instanceIds.join(", ") || pluralize(Object.keys(units).length, "unit")}`}</span>
      {origin && <span className="muted truncate">{origin}</span>}
    </>
  )
}

export function HistoryDialog({ opensOn }: { opensOn: string }) {
  const { operations, error, older } = useHistory()
  const [picked, setPicked] = useState(() => usePanelStore.getState().historyOf)
  const [tab, setTab] = useState(opensOn)
  const shown = operations?.find(({ id }) => id === picked) ?? operations?.[0]
  return (
    <Modal title="History" variant="wide" onClose={() => showHistory(undefined)}>
      <div className="history">
        {error !== undefined && <ErrorCallout error={error} />}
        {operations?.length === 0 && <p className="empty-message">No operation has run here yet.</p>}
        {shown && (
          <>
            <nav aria-label="Operations">
              {operations?.map((operation) => (
                <button
                  key={operation.id}
                  type="button"
                  className="history-entry"
                  aria-current={operation === shown}
                  onClick={() => setPicked(operation.id)}
                >
                  <Entry operation={operation} />
                </button>
              ))}
              {older && (
                <button type="button" className="button" onClick={older}>
                  Show older
                </button>
              )}
            </nav>
            <Detail key={shown.id} listed={shown} tab={tab} setTab={setTab} />
          </>
        )}
      </div>
    </Modal>
  )
}

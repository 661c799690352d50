import type { Operation, UnitRun } from "../api/types"
import { type DisplayStatus, rollbackStatus, unitOutcome } from "../model/status"
import { Callout } from "../ui/Callout"
import { InlineCodeText } from "../ui/InlineCodeText"
import { Status } from "../ui/Status"

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`
  return `${Math.floor(ms / 60_000)} min ${Math.floor(ms / 1000) % 60} s`
}

function unfinishedStatus({ startedAt }: UnitRun, { status }: Operation): DisplayStatus {
  if (status !== "running") return { tone: "warn", label: "Not finished" }
  return startedAt ? { tone: "busy", label: "Running" } : { tone: "idle", label: "Waiting" }
}

const time = (stamp: string | null | undefined) => (stamp ? Date.parse(stamp) : undefined)

/** An operation's units in the order that they started, each with a bar from its start to its end. */
export function Timeline({ operation, onLog }: { operation: Operation; onLog: (key: string) => void }) {
  const start = Date.parse(operation.startedAt)
  const units = Object.entries(operation.units)
    .map(([key, run]) => ({ key, run, from: time(run.startedAt), to: time(run.finishedAt) }))
    .sort((a, b) => (a.from ?? Number.MAX_VALUE) - (b.from ?? Number.MAX_VALUE))
  const last = operation.status === "running" ? Date.now() : (time(operation.finishedAt) ?? start)
  const end = units.reduce((latest, { from, to }) => Math.max(latest, to ?? from ?? 0), Math.max(last, start + 1))
  const share = (ms: number) => `${(100 * ms) / (end - start)}%`
  return (
    <>
      {operation.error && <Callout tone="bad">{operation.error}</Callout>}
      {operation.notes?.map((note) => (
        <Callout key={note} tone="idle">
          {note}
        </Callout>
      ))}
      {units.length === 0 && <p className="empty-message">It took no unit.</p>}
      <ul className="timeline" aria-label="Units">
        {units.map(({ key, run, from, to }) => {
          const { tone, label } = unitOutcome(run) ?? unfinishedStatus(run, operation)
          return (
            <li key={key}>
              <button type="button" title={`Show the log of ${key}`} onClick={() => onLog(key)}>
                <strong className="truncate">{key}</strong>
                <Status tone={tone} label={label} />
                <span className="timeline-track" data-tone={tone}>
                  {from && <span style={{ marginLeft: share(from - start), width: share((to ?? end) - from) }} />}
                </span>
                <span className="muted">{from && to && formatDuration(to - from)}</span>
              </button>
              {run.error && (
                <p data-tone={tone}>
                  <InlineCodeText text={run.error} />
                </p>
              )}
              {run.rollback && (
                <p data-tone={rollbackStatus(run.rollback).tone}>
                  <InlineCodeText
                    text={[rollbackStatus(run.rollback).label, run.rollback.error].filter(Boolean).join(": ")}
                  />
                </p>
              )}
            </li>
          )
        })}
      </ul>
    </>
  )
}

import { ArrowDownToLine, ChevronDown, ChevronUp } from "lucide-react"
import { memo, useDeferredValue, useEffect, useLayoutEffect, useMemo, useState } from "react"
import { literalRegExp, logSegments } from "../model/log"
import { ErrorCallout } from "../ui/Callout"
import { IconButton } from "../ui/IconButton"
import { useVirtualRows } from "../ui/useVirtualRows"
import { LogExport } from "./LogExport"
import { type Line, useLog } from "./useLog"
import "./log.css"

/** The height of `.log p`. */
const ROW_HEIGHT = 19

type RowProps = { line: Line; of: string | undefined; search: RegExp | undefined; current: boolean }

const Row = memo(function Row({ line: { time, key, resource, text }, of, search, current }: RowProps) {
  return (
    <p aria-current={current || undefined}>
      <time dateTime={time}>{new Date(time).toTimeString().slice(0, 8)} </time>
      <b>{[key === of ? undefined : key, resource].filter(Boolean).join("/")} </b>
      {logSegments(text, search).map(({ start, text, hue, styles, found }) => {
        const Tag = found ? "mark" : "span"
        return (
          <Tag key={start} data-hue={hue} data-styles={styles || undefined}>
            {text}
          </Tag>
        )
      })}
    </p>
  )
})

type Props = { operation: string; of: string | undefined }

/** One operation's log, or the part of it that the instance `of` wrote. */
export function LogView({ operation, of }: Props) {
  const { lines, dropped, done, error } = useLog(operation, of)
  const { box, first, end, style } = useVirtualRows(lines.length, ROW_HEIGHT)
  const [following, setFollowing] = useState(true)
  const [typed, setTyped] = useState("")
  const [matchIndex, setMatchIndex] = useState(0)
  const wanted = useDeferredValue(typed)
  const search = useMemo(() => literalRegExp(wanted), [wanted])
  const matches = useMemo(
    () => (search ? lines.flatMap((line, row) => (line.plain.search(search) < 0 ? [] : row)) : []),
    [lines, search],
  )
  const nth = ((matchIndex % matches.length) + matches.length) % matches.length
  const current = matches[nth]

  useLayoutEffect(() => {
    if (following && current === undefined) box.current?.scrollTo({ top: lines.length * ROW_HEIGHT })
  }, [box, following, current, lines])
  useLayoutEffect(() => {
    if (current !== undefined) box.current?.scrollTo({ top: current * ROW_HEIGHT - box.current.clientHeight / 2 })
  }, [box, current])
  const currentIsDrawn = current !== undefined && current >= first && current < end
  // biome-ignore lint/correctness/useExhaustiveDependencies: each new match may lie off to the side
  useEffect(() => {
    const mark = box.current?.querySelector<HTMLElement>("[aria-current] mark")
    if (mark) box.current?.scrollTo({ left: mark.offsetLeft + mark.offsetWidth + 40 - box.current.clientWidth })
  }, [box, current, currentIsDrawn])

  function toEnd() {
    setTyped("")
    setFollowing(true)
  }

  return (
    <div className="log-view">
      <div className="row">
        <input
          type="search"
          className="input"
          aria-label="Search the log"
          placeholder="Search"
          value={typed}
          onChange={(event) => {
            setTyped(event.target.value)
            setMatchIndex(0)
          }}
          onKeyDown={(event) => event.key === "Enter" && setMatchIndex(nth + (event.shiftKey ? -1 : 1) || 0)}
        />
        <span className="muted" role="status">
          {search && (matches.length ? `${nth + 1} of ${matches.length}` : "No match")}
        </span>
        <IconButton
          icon={ChevronUp}
          label="Previous match"
          disabled={!matches.length}
          onClick={() => setMatchIndex(nth - 1)}
        />
        <IconButton
          icon={ChevronDown}
          label="Next match"
          disabled={!matches.length}
          onClick={() => setMatchIndex(nth + 1)}
        />
        <LogExport lines={lines} dropped={dropped} operation={operation} of={of} />
      </div>
      {dropped > 0 && (
        <p className="muted">
          {dropped} earlier lines are left out; <code>wirebay logs</code> prints them all.
        </p>
      )}
      <div
        ref={box}
        className="log"
        role="log"
        aria-label="Log"
        // Virtualized rows mount as the user scrolls, and a screen reader should not announce those.
        aria-live={following ? "polite" : "off"}
        // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
        tabIndex={0}
        onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) =>
          setFollowing(scrollHeight - scrollTop - clientHeight < 2 * ROW_HEIGHT)
        }
      >
        <div style={style}>
          {lines.slice(first, end).map((line, row) => (
            <Row key={line.offset} line={line} of={of} search={search} current={first + row === current} />
          ))}
        </div>
        {lines.length === 0 && (
          <p className="muted">{done ? "The log is empty, or no longer kept." : "Waiting for output…"}</p>
        )}
      </div>
      {!following && (
        <button type="button" className="button log-end" onClick={toEnd}>
          <ArrowDownToLine /> {done ? "Go to the end" : "Follow"}
        </button>
      )}
      {error !== undefined && <ErrorCallout error={error} />}
    </div>
  )
}

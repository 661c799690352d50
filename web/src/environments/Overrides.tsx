import { ArrowUpToLine, RotateCcw } from "lucide-react"
import { use } from "react"
import { api } from "../api/client"
import { ReadOnlyContext } from "../form/contexts"
import { getOwn } from "../model/json"
import { formatPlanValue } from "../model/plan"
import { useBase, useBaseDenial, useInheritanceStore, useOrigin, useServerEdit } from "../store/inheritance"
import { notifyError } from "../store/toasts"
import { IconButton } from "../ui/IconButton"
import "./environments.css"

const useOverrides = (id: string) => useInheritanceStore(({ inheritance }) => getOwn(inheritance?.overrides, id))

/** With an empty `path`, they act on the whole card. */
function useOverrideActions(id: string, path: string) {
  const send = useServerEdit()
  return {
    reset: () => send((project) => api.resetOverrides(project, id, path)).catch(notifyError),
    moveToBase: () => send((project) => api.moveToBase(project, id, path)).catch(notifyError),
  }
}

function OverrideButtons({ id, path, label }: { id: string; path: string; label: string }) {
  const [base, denial, { reset, moveToBase }] = [useBase(), useBaseDenial(), useOverrideActions(id, path)]
  if (use(ReadOnlyContext)) return null
  return (
    <>
      <IconButton icon={RotateCcw} label={`Reset ${label}`} onClick={reset} />
      {!denial && <IconButton icon={ArrowUpToLine} label={`Move ${label} to ${base}`} onClick={moveToBase} />}
    </>
  )
}

const describeBase = (base: string | undefined, value: unknown) =>
  value === undefined ? undefined : `In ${base}: ${formatPlanValue(value)}`

/** Stands in the head of a form's field, if the project overrides that. */
export function OverrideMark({ id, path, label }: { id: string; path: string; label: string }) {
  const base = useBase()
  const override = useOverrides(id)?.find((it) => it.path === path)
  if (!override) return null
  return (
    <>
      <span className="badge override-badge" title={describeBase(base, override.base)}>
        Overridden
      </span>
      <OverrideButtons id={id} path={path} label={label} />
    </>
  )
}

/** Says where a card comes from, and lists all its overrides, also those that have no field. */
export function Overrides({ id }: { id: string }) {
  const [base, origin, denial] = [useBase(), useOrigin(id), useBaseDenial()]
  const overrides = useOverrides(id)?.filter(({ path }) => path !== "movedFrom") ?? []
  const { moveToBase } = useOverrideActions(id, "")
  const readOnly = use(ReadOnlyContext)
  if (!origin) return null
  return (
    <div className="overrides">
      <div className="row">
        <p className="muted">{origin === "own" ? `Not in ${base}.` : `Inherited from ${base}. Edits stay here.`}</p>
        {origin === "own" && !readOnly && (
          <button type="button" className="button" disabled={!!denial} title={denial} onClick={moveToBase}>
            <ArrowUpToLine /> Move to {base}
          </button>
        )}
        {overrides.length > 1 && <OverrideButtons id={id} path="" label="all overrides" />}
      </div>
      {overrides.length > 0 && (
        <ul aria-label="Overrides">
          {overrides.map(({ path, base: value }) => (
            <li key={path} className="row">
              <div className="titles">
                <code className="truncate">{path}</code>
                <span className="muted truncate">{describeBase(base, value)}</span>
              </div>
              <OverrideButtons id={id} path={path} label={path} />
            </li>
          ))}
        </ul>
      )}
    </div>
  )
}

import { Handle, type NodeProps, Position } from "@xyflow/react"
import { Lock, TriangleAlert } from "lucide-react"
import { memo } from "react"
import type { Instance, InstanceState } from "../api/types"
import { isObject } from "../model/json"
import { standing } from "../model/status"
import { brief, count, humanize } from "../model/values"
import { PlanMark } from "../operate/PlanMark"
import { useInstance, useInstanceState } from "../store/project"
import { useLibrary } from "../store/workspace"
import { ComponentIcon } from "../ui/ComponentIcon"
import { Status } from "../ui/Status"
import { ChildLights } from "./ChildLights"
import { FACT_ROWS, HEADER_IN, HEADER_OUT } from "./drawing"
import { Ports } from "./Ports"
import "./card.css"

/** What the component shows once it is deployed, and until then the args that were given. */
function facts(instance: Instance | undefined, state: InstanceState | undefined) {
  const shown = Object.entries(state?.show ?? {})
  const args = Object.entries(instance?.args ?? {}).map(
    ([name, value]) => [humanize(name), isObject(value) ? Object.keys(value) : value] as const,
  )
  return (shown.length ? shown : args).filter(([, value]) => value !== null && value !== "")
}

function Footer({ state }: { state: InstanceState | undefined }) {
  const { tone, label, detail } = standing(state)
  const { resources = 0, totalResources = 0, problems = [] } = state ?? {}
  const progress = tone === "busy" && totalResources > 0
  return (
    <div className="card-foot">
      {progress && <div className="card-progress" style={{ scale: `${resources / totalResources} 1` }} />}
      <Status tone={tone} label={label} />
      {problems.length > 0 ? (
        <span className="card-problems" title={problems.map((problem) => problem.message).join("\n")}>
          <TriangleAlert /> {count(problems.length, "problem")}
        </span>
      ) : (
        <span className="card-detail clip" title={detail}>
          {detail ?? (progress ? `${resources} of ${totalResources}` : resources > 0 && count(resources, "resource"))}
        </span>
      )}
    </div>
  )
}

const CardBody = memo(function CardBody({ id }: { id: string }) {
  const instance = useInstance(id)
  const state = useInstanceState(id)
  const type = instance?.type ?? state?.type ?? ""
  const component = useLibrary().components.get(type)
  const name = instance?.name ?? state?.name ?? id
  const rows = facts(instance, state).slice(0, component?.kind === "composite" ? 1 : FACT_ROWS)
  return (
    <div
      className="card"
      data-key={id}
      data-status={state?.status ?? "not_created"}
      data-tone={standing(state).tone}
      data-orphan={!instance}
    >
      <div className="card-head">
        <Handle id={HEADER_IN} type="target" position={Position.Left} isConnectable={false} />
        <Handle id={HEADER_OUT} type="source" position={Position.Right} isConnectable={false} />
        <ComponentIcon component={component} />
        <div className="titles">
          <strong className="clip" title={name}>
            {name}
          </strong>
          <code className="clip">{type}</code>
        </div>
        {state?.protected && <Lock className="muted" role="img" aria-label="Protected" aria-hidden={false} />}
      </div>
      {instance && component && <Ports instance={instance} component={component} />}
      {rows.length > 0 && (
        <dl className="card-facts">
          {rows.map(([label, value]) => (
            <div key={label}>
              <dt className="clip">{label}</dt>
              <dd className="clip">{brief(value).slice(0, 200)}</dd>
            </div>
          ))}
        </dl>
      )}
      <ChildLights parent={id} />
      <Footer state={state} />
    </div>
  )
})

/** The library renders this on each frame of a drag, which the body need not follow. */
export const Card = ({ id }: NodeProps) => (
  <>
    <PlanMark id={id} />
    <CardBody id={id} />
  </>
)

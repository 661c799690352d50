import { Handle, type NodeProps, Position } from "@xyflow/react"
import { Lock, Maximize2, TriangleAlert } from "lucide-react"
import { memo } from "react"
import { ActionsMenu } from "../../actions/ActionsMenu"
import type { Instance, InstanceState } from "../../api/types"
import { OriginMark } from "../../environments/OriginMark"
import { FactValue } from "../../facts/FactValue"
import { cardRows, placementLabel } from "../../model/cardRows"
import { instanceStatus } from "../../model/status"
import { pluralize } from "../../model/text"
import { wiresInto } from "../../model/wires"
import { PlanOverlay } from "../../operations/PlanOverlay"
import { openComposite } from "../../store/composite"
import { useIsAbstract, useOrigin } from "../../store/inheritance"
import { useComponent } from "../../store/library"
import { useOrphan } from "../../store/orphans"
import { useInstance, useInstanceState, useProject } from "../../store/project"
import { TerminalButton } from "../../terminal/TerminalButton"
import { ComponentIcon } from "../../ui/ComponentIcon"
import { IconButton } from "../../ui/IconButton"
import { InlineCodeText } from "../../ui/InlineCodeText"
import { Status, ToneIcon } from "../../ui/Status"
import { CardOverlays } from "./CardOverlays"
import { ChildStatuses } from "./ChildStatuses"
import { HealthMark } from "./HealthMark"
import { HEADER_IN, HEADER_OUT } from "./handles"
import { Ports } from "./Ports"
import { MAX_CARD_ROWS } from "./size"
import "./card.css"

const StatusDetail = ({ text }: { text: string | undefined }) =>
  text && (
    <p className="card-status-detail" title={text}>
      <span>
        <InlineCodeText
          text={text.slice(0, 300).replace(/^(its?|the|an?) /, (word) => word.charAt(0).toUpperCase() + word.slice(1))}
        />
      </span>
    </p>
  )

/** A separate component, so that the whole card does not render each time an upstream card finishes. */
function QueuedDetail({ instance }: { instance: Instance }) {
  const names = useProject(({ states, operations }) => {
    if (
      operations.some(({ type, status, units }) => type === "destroy" && status === "running" && instance.id in units)
    )
      return ""
    const sources = [...new Set(wiresInto(instance).map(({ source }) => states.get(source)))]
    return sources.flatMap((state) => (state?.queued || state?.status === "updating" ? state.name : [])).join(", ")
  })
  return <StatusDetail text={`Waits for ${names || "its turn"}`} />
}

function Footer({ state }: { state: InstanceState | undefined }) {
  const { tone, label } = instanceStatus(state)
  const { resources = 0, totalResources = 0, problems = [] } = state ?? {}
  const isAbstract = useIsAbstract() && tone === "idle"
  const progress = tone === "busy" && totalResources > 0
  const idleText = placementLabel(state?.placement) ?? (resources > 0 && pluralize(resources, "resource"))
  const summary = progress ? `${resources} of ${totalResources}` : idleText
  return (
    <div className="card-foot">
      {progress && <div className="card-progress" style={{ scale: `${resources / totalResources} 1` }} />}
      <Status tone={tone} label={isAbstract ? "Abstract" : label} />
      {problems.length > 0 && (
        <span className="card-mark card-problems" title={problems.map((problem) => problem.message).join("\n")}>
          <TriangleAlert /> {pluralize(problems.length, "problem")}
        </span>
      )}
      {state?.protected && (
        <span className="card-mark" title="Protected">
          <Lock /> <span className="truncate">Protected</span>
        </span>
      )}
      {problems.length === 0 && (progress || !state?.protected) && (
        <span className="card-detail truncate">{summary}</span>
      )}
      {state?.health && <HealthMark health={state.health} />}
    </div>
  )
}

type BodyProps = {
  id: string
  /** The folded outputs that are wired, comma-separated: unlike an array, a string compares equal for `memo`. */
  unfolded: string
  child?: Instance
}

/** `child` is given for a card inside a composite, which the blueprint does not hold. */
export const CardBody = memo(function CardBody({ id, unfolded, child }: BodyProps) {
  const instance = useInstance(id) ?? child
  const state = useInstanceState(id)
  const orphanInstance = useOrphan(id)?.instance
  const origin = useOrigin(id)
  const isInherited = instance && origin && origin !== "own"
  const known = instance ?? orphanInstance
  const type = known?.type ?? state?.type ?? ""
  const component = useComponent(type)
  const name = known?.name ?? state?.name ?? id
  const opens = instance && component?.kind === "composite"
  const rows = cardRows(known, component, state, opens ? MAX_CARD_ROWS - 1 : MAX_CARD_ROWS)
  const { tone, label, detail } = instanceStatus(state)
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: the button in its head does the same
    <div
      className="card"
      data-key={id}
      data-status={state?.status ?? "not_created"}
      data-tone={tone}
      data-orphan={!instance}
      data-origin={instance && origin}
      onDoubleClick={opens ? () => openComposite(id) : undefined}
    >
      <div className="card-head">
        <Handle id={HEADER_IN} type="target" position={Position.Left} isConnectable={false} />
        <Handle id={HEADER_OUT} type="source" position={Position.Right} isConnectable={false} />
        <ComponentIcon component={component} />
        <div className="titles">
          <strong className="truncate" title={name}>
            {name}
          </strong>
          <code className="truncate">{type}</code>
        </div>
        <ActionsMenu id={id} component={component} />
        {isInherited && <OriginMark overridden={origin === "overridden"} />}
        <TerminalButton id={id} component={component} />
        {opens && (
          <IconButton
            icon={Maximize2}
            className="icon-button nodrag nokey"
            label={`Open ${name}`}
            onClick={() => openComposite(id)}
          />
        )}
      </div>
      {instance && <Ports instance={instance} component={component} unfolded={unfolded} />}
      {rows.length > 0 && (
        <dl className="fact-rows card-rows">
          {rows.map(({ key, label, text }) => (
            <div key={key}>
              <dt className="truncate">{label}</dt>
              {key.startsWith("show.") ? <FactValue id={id} label={label} /> : <dd className="truncate">{text}</dd>}
            </div>
          ))}
        </dl>
      )}
      <ChildStatuses parent={id} />
      {state?.queued && instance ? <QueuedDetail instance={instance} /> : <StatusDetail text={detail} />}
      <Footer state={state} />
      <div className="card-zoomed-out" data-name={name} data-label={label} aria-hidden>
        <ComponentIcon component={component} />
        <ToneIcon tone={tone} />
      </div>
    </div>
  )
})

/** React Flow renders this at every step of a drag, so its parts are memoized. */
export const Card = ({ id, data }: NodeProps) => (
  <>
    <PlanOverlay id={id} />
    <CardOverlays id={id} />
    <CardBody id={id} unfolded={data.unfolded as string} />
  </>
)

import { Handle, Position } from "@xyflow/react"
import { KeyRound } from "lucide-react"
import type { Component, Instance } from "../../api/types"
import { entityColor, entityTitle, shownOutputs } from "../../model/library"
import { type Port, refsOf } from "../../model/wires"
import { useCanvasStore } from "../../store/canvas"
import { useLibrary } from "../../store/library"
import { useHasRole } from "../../store/permissions"
import { tintStyle } from "../../ui/tint"
import { handleId } from "./handles"
import { wiredRows } from "./size"
import { useRemeasure } from "./useRemeasure"

type RowProps = { port: Port; spec: { entity: string; multiple: boolean; optional?: boolean }; empty?: boolean }

export function PortRow({ port, spec, empty }: RowProps) {
  const library = useLibrary()
  const fit = useCanvasStore(({ pendingConnection }) => {
    if (!pendingConnection) return undefined
    const { id, side, name } = pendingConnection.start
    return (id === port.id && side === port.side && name === port.name) || !pendingConnection.refusal(port)
      ? "yes"
      : "no"
  })
  const mayEdit = useHasRole("editor")
  const input = port.side === "inputs"
  const missing = empty && !spec.optional
  const entity = entityTitle(library, spec.entity)
  return (
    <li
      className="port"
      data-fit={fit}
      data-empty={empty}
      data-missing={missing}
      data-multiple={spec.multiple}
      style={tintStyle(entityColor(library, spec.entity))}
      title={`${port.name}: ${entity}${spec.multiple ? ", several" : ""}`}
    >
      <Handle
        id={handleId(port.side, port.name)}
        type={input ? "target" : "source"}
        position={input ? Position.Left : Position.Right}
        isConnectable={mayEdit}
        isConnectableStart={mayEdit}
      />
      <span className="titles">
        <span className="truncate">{port.name}</span>
        <small className="truncate">{missing ? `Needs ${entity}` : entity}</small>
      </span>
    </li>
  )
}

type Props = { instance: Instance; component: Component | undefined; unfolded: string }

export function Ports({ instance, component, unfolded }: Props) {
  const { id } = instance
  const [inputs, outputs] = [Object.entries(component?.inputs ?? {}), shownOutputs(component, unfolded.split(","))]
  const wired = wiredRows(instance)
  useRemeasure(id, JSON.stringify([inputs, outputs, wired.map(({ via, name }) => [via, name])]))
  return (
    <>
      {inputs.length + outputs.length > 0 && (
        <div className="ports">
          <ul className="ports-in" aria-label="Inputs">
            {inputs.map(([name, spec]) => (
              <PortRow
                key={name}
                port={{ id, side: "inputs", name }}
                spec={spec}
                empty={!refsOf(instance, name).length}
              />
            ))}
          </ul>
          <ul className="ports-out" aria-label="Outputs">
            {outputs.map(([name, spec]) => (
              <PortRow key={name} port={{ id, side: "outputs", name }} spec={spec} />
            ))}
          </ul>
        </div>
      )}
      {wired.length > 0 && (
        <ul className="ports-wired" aria-label="Wired args and secrets">
          {wired.map(({ via, name, source, output }) => (
            <li key={`${via}:${name}`} className="port" title={`${name}: from ${source}.${output}`}>
              <Handle id={`${via}:${name}`} type="target" position={Position.Left} isConnectable={false} />
              {via === "secretsFrom" && <KeyRound />}
              <span className="truncate">{name}</span>
              <small>{via === "secretsFrom" ? "secret" : "arg"}</small>
            </li>
          ))}
        </ul>
      )}
    </>
  )
}

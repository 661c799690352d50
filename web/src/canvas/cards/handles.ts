import type { Port } from "../../model/wires"

/** The handles in a card's header, for the wires that have no port, such as `dependsOn`. */
export const HEADER_IN = "header-in"
export const HEADER_OUT = "header-out"

export const handleId = (side: Port["side"], name: string) => `${side}:${name}`

export function portOfHandle(id: string, handle: string | null | undefined): Port | undefined {
  const [, side, name] = /^(inputs|outputs):(.*)$/s.exec(handle ?? "") ?? []
  return name === undefined ? undefined : { id, side: side === "inputs" ? side : "outputs", name }
}

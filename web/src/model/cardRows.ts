import type { Component, Instance, InstanceState } from "../api/types"
import { getOwn, isObject } from "./json"
import { asSchema, stringKeyword } from "./schema"
import { humanize } from "./text"
import { formatValue } from "./values"

const hasValue = ([, value]: readonly [string, unknown]) => value !== null && value !== ""

/**
 * A card's rows: the args that are set, required ones first, then the `show` values. Each kind gets at least one row.
 */
export function cardRows(
  instance: Instance | undefined,
  component: Component | undefined,
  state: InstanceState | undefined,
  limit: number,
) {
  const row = (key: string, label: string, value: unknown) => ({ key, label, text: formatValue(value).slice(0, 200) })
  const spec = (name: string) => getOwn(component?.args, name)
  const shown = Object.entries(state?.show ?? {})
    .filter(hasValue)
    .map(([label, value]) => row(`show.${label}`, label, value))
  const args = Object.entries(instance?.args ?? {})
    .filter(hasValue)
    .sort(([a], [b]) => Number(spec(b)?.required ?? false) - Number(spec(a)?.required ?? false))
    .map(([name, value]) => {
      const label = stringKeyword(asSchema(spec(name)?.schema), "title") ?? humanize(name)
      return row(`args.${name}`, label, isObject(value) ? Object.keys(value) : value)
    })
    .filter(({ text }) => !shown.slice(0, limit - 1).some((fact) => fact.text === text))
  // An edited arg replaces the `show` row that still has its applied value.
  const fresh = shown.filter(({ label }) => !args.some((arg) => arg.label === label))
  const kept = fresh.slice(0, args.length ? limit - 1 : limit)
  return [...args.slice(0, limit - kept.length), ...kept]
}

const UNKNOWN_PLACEMENT_LABELS: Record<string, string> = {
  absent: "absent",
  unreachable: "cluster unreachable",
  not_permitted: "not permitted",
}

/** Where a Proxmox guest is, or why that is not known. */
export function placementLabel(placement: InstanceState["placement"]): string | undefined {
  if (!placement) return undefined
  return placement.kind === "on_node"
    ? `${placement.vmid} on ${placement.node}`
    : getOwn(UNKNOWN_PLACEMENT_LABELS, placement.kind)
}

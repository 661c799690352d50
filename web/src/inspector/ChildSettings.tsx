import type { Component } from "../api/types"
import { getOwn } from "../model/json"
import { sourceOf } from "../model/wires"
import { useChildUnits } from "../store/composite"
import { ErrorCallout } from "../ui/Callout"
import { Secrets } from "./Secrets"
import { ValueList } from "./ValueList"

/** A child's args are set by its composite, so they are read-only. Its secrets can be edited. */
export function ChildSettings({ id, parent, component }: { id: string; parent: string; component: Component }) {
  const { data, error } = useChildUnits(parent)
  const child = getOwn(data, id)
  const wired = Object.entries(child?.argsFrom ?? {}).map(([name, ref]) => [
    name,
    `From ${[sourceOf(ref), ref.output, ref.path].filter(Boolean).join(".")}`,
  ])
  const args = { ...child?.args, ...Object.fromEntries(wired) }
  return (
    <>
      {error !== undefined && <ErrorCallout error={error} />}
      {Object.keys(args).length > 0 && (
        <section>
          <h3>Args</h3>
          <ValueList value={args} />
          <p className="field-notes">These are set by {parent}.</p>
        </section>
      )}
      <Secrets id={id} specs={component.secrets} sources={child?.secretsFrom} problems={[]} />
    </>
  )
}

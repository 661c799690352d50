import type { Component, Instance } from "../../api/types"
import { shownOutputs } from "../../model/library"
import { wiresInto } from "../../model/wires"

export const MAX_CARD_ROWS = 3
export const MAX_CHILD_ROWS = 6

/** The wires into args and secrets, each of which has a row on the card. */
export const wiredRows = (instance: Instance | undefined) =>
  (instance ? wiresInto(instance) : []).filter(({ via }) => via === "argsFrom" || via === "secretsFrom")

/** A card's height once it is deployed. The numbers follow card.css. */
export function cardHeight(component: Component | undefined, children = 0, wired: string[] = []): number {
  const ports = Math.max(Object.keys(component?.inputs ?? {}).length, shownOutputs(component, wired).length)
  return 140 + MAX_CARD_ROWS * 20 + ports * 32 + (children && 12 + Math.min(children, MAX_CHILD_ROWS) * 24)
}

import type { Instance } from "../api/types"
import { applyEdit, type Edit, editBetween, type Instances } from "./blueprint"
import { isObject, own } from "./json"
import type { Live } from "./live"
import { isWithin } from "./values"

export type Move = { from: string; to: string }

/** The instances that an edit touched, as it left them. One that it removed is undefined. */
type Left = ReadonlyMap<string, Instance | undefined>

/** An entry in the undo or the redo history. */
export type Reversal = {
  change: Edit
  /** What `change` may overwrite: as the page foresaw it, and as the server spelled it. */
  expected: Left[]
  /** Set if `change` gives an instance another id. */
  move?: Move | undefined
}

export const leftBy = (change: Edit, instances: Instances): Left =>
  new Map(Object.keys(change).map((id) => [id, instances.get(id)]))

/** Equal but for the order of fields, and for empty maps, which the server leaves out. */
function alike(a: unknown, b: unknown): boolean {
  if (Array.isArray(a) && Array.isArray(b)) return a.length === b.length && a.every((item, at) => alike(item, b[at]))
  if (!isObject(a) && !isObject(b)) return (a ?? null) === (b ?? null)
  const [one, other] = [a ?? {}, b ?? {}]
  if (!isObject(one) || !isObject(other)) return false
  return Object.keys({ ...one, ...other }).every((name) => alike(own(one, name), own(other, name)))
}

function alikeUnder(patch: unknown, a: unknown, b: unknown): boolean {
  if (!isObject(patch)) return alike(a, b)
  const field = (value: unknown, name: string) => (isObject(value) ? own(value, name) : value)
  return Object.entries(patch).every(([name, below]) => alikeUnder(below, field(a, name), field(b, name)))
}

/** Where a card stands or came from is no reason to keep it. */
const substance = (instance: Instance) => ({ ...instance, position: null, movedFrom: null })

/** The first instance in which a reversal would overwrite something other than it expects. */
export function changedSince({ change, expected }: Reversal, now: Instances): string | undefined {
  // Removing a card also cuts the wires that it has gained since.
  const effect = editBetween(now, applyEdit(now, change))
  function intact(id: string, left: Left) {
    const [then, found, patch] = [left.get(id), now.get(id), own(effect, id)]
    if (!then || !found) return then === found
    return patch === null ? alike(substance(then), substance(found)) : alikeUnder(patch ?? {}, then, found)
  }
  return Object.keys({ ...change, ...effect }).find((id) => !expected.some((left) => intact(id, left)))
}

/** Where an instance's records lie. Until an update has carried out a move, that is the key before it. */
export function originOf({ id, movedFrom }: Instance, states: Live["states"]) {
  const mine = [...states.values()].filter(({ key }) => isWithin(key, id))
  const moving = mine.some(({ outdated }) => outdated.some(({ kind }) => kind === "moved"))
  const unmoved = moving || (states.get(id)?.status ?? "not_created") === "not_created"
  return (unmoved && movedFrom) || id
}

/** The edit that carries out a reversal. What is deployed follows an id back, wherever updates have since put it. */
export function editOf({ change, move }: Reversal, now: Instances, states: Live["states"]): Edit {
  const leaving = move && now.get(move.from)
  if (!leaving) return change
  const origin = originOf(leaving, states)
  return { ...change, [move.to]: { ...own(change, move.to), movedFrom: origin === move.to ? move.from : origin } }
}

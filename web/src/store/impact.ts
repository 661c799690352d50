import { create } from "zustand"
import { api } from "../api/client"
import type { UnitImpact } from "../api/types"
import type { Instances } from "../model/blueprint"
import { groupBy } from "../model/group"
import { type ArgField, differsOnlyIn, editedCards, reachOfEdits } from "../model/impact"
import { own, same } from "../model/json"
import { cardOf } from "../model/plan"
import { isWithin } from "../model/values"
import type { Project } from "./project"

type Answer = Record<string, UnitImpact>
type Keyed = UnitImpact & { key: string }

type Impacts = {
  /** By card. A list that did not change keeps its identity, so an answer renders only the marks that it is about. */
  units: ReadonlyMap<string, Keyed[]>
  /** The cards that an edit may reach which the server has yet to answer for. */
  unchecked: ReadonlySet<string>
}

/** An answer nearly always comes sooner than this, and a mark that says "not yet" would only flicker. */
const PATIENCE_MS = 150

const RETRY_MS = 2000

const useImpacts = create<Impacts>(() => ({ units: new Map(), unchecked: new Set() }))

const useFocusedArg = create<{ field?: ArgField | undefined }>(() => ({}))

export const focusArg = (field: ArgField | undefined) => useFocusedArg.setState({ field })

/** What an update would do to an instance, or to the units below it. */
export const useImpact = (key: string) =>
  useImpacts(({ units }) => units.get(cardOf(key)))?.filter((unit) => isWithin(unit.key, key)) ?? []

export const useUnchecked = (key: string) => useImpacts(({ unchecked }) => unchecked.has(cardOf(key)))

function byCard(answer: Answer, old: Impacts["units"]): Impacts["units"] {
  const keyed = Object.entries(answer).map(([key, impact]) => ({ key, ...impact }))
  const cards = groupBy(keyed, ({ key }) => cardOf(key))
  for (const [card, units] of old) if (same(units, cards.get(card))) cards.set(card, units)
  return cards
}

/** Runs `work` now, or once more after the run that is under way. */
function oneAtATime(work: () => Promise<void>): () => Promise<void> {
  let [running, again] = [false, false]
  return async () => {
    again = true
    if (running) return
    running = true
    while (again) {
      again = false
      await work()
    }
    running = false
  }
}

/**
 * Keeps the impacts up to date with the project, until the returned function is called. The impact of the arg that has the focus
 * is asked for ahead, so that it shows in the frame of its edit, however far away the server is and however far the edit reaches.
 */
export function followImpact({ name, store, settled }: Project): () => void {
  const shown = (): Instances => store.getState().instances ?? new Map()
  // The newest blueprint that the server is known to have, and the one that the marks are for.
  let [saved, checked] = [shown(), shown()]
  let ahead: { field: ArgField; before: Instances; answer: Answer } | undefined
  let [stopped, isProvisional] = [false, false]
  let patience: ReturnType<typeof setTimeout> | undefined
  let retry: ReturnType<typeof setTimeout> | undefined
  const request = (field?: ArgField) => (stopped ? undefined : api.impact(name, field).catch(() => undefined))

  function showUnchecked() {
    patience = undefined
    const outdated = [...store.getState().states.values()].filter(({ outdated }) => outdated.length > 0)
    // A lost connection is shown already, and the marks then stay as they were.
    const unanswered =
      retry === undefined || store.getState().connection !== "live" ? [] : outdated.map(({ key }) => cardOf(key))
    useImpacts.setState({ unchecked: reachOfEdits(checked, shown(), unanswered) })
  }

  /** The server leaves out the units that an operation is changing. */
  function reachesBusyCard(instances: Instances): boolean {
    const { operation } = store.getState()
    if (operation?.status !== "running" || operation.type === "refresh") return false
    const reach = reachOfEdits(checked, instances)
    return Object.keys(operation.units).some((key) => reach.has(cardOf(key)))
  }

  function show(answer: Answer, instances: Instances) {
    if (!reachesBusyCard(instances)) checked = instances
    useImpacts.setState(({ units }) => ({ units: byCard(answer, units) }))
    if (useImpacts.getState().unchecked.size > 0 || checked !== instances) showUnchecked()
  }

  function askLater() {
    retry = setTimeout(ask, RETRY_MS)
    showUnchecked()
  }

  const askAhead = oneAtATime(async () => {
    const [{ field }, before, { revision }] = [useFocusedArg.getState(), saved, store.getState()]
    const answer = field && (await request(field))
    if (!field || !answer || revision !== store.getState().revision) return
    // A failure over the unknown value hides what the real one would do.
    ahead = own(answer, field.key)?.error ? undefined : { field, before, answer }
  })

  const ask = oneAtATime(async () => {
    const asked = saved
    const answer = await request()
    clearTimeout(retry)
    retry = undefined
    if (stopped) return
    if (!answer) return askLater()
    // What is shown is newer than an answer from before its edit.
    if (isProvisional && editedCards(asked, shown()).length > 0) return
    isProvisional = false
    show(answer, asked)
    askAhead()
  })

  async function onEdit(instances: Instances) {
    if (ahead && differsOnlyIn(ahead.field, ahead.before, instances)) {
      isProvisional = true
      show(ahead.answer, instances)
    }
    patience ??= setTimeout(showUnchecked, PATIENCE_MS)
    // An edit is shown first, and queued after that.
    await Promise.resolve()
    await settled()
    saved = instances
    ask()
  }

  ask()
  const stops = [
    useFocusedArg.subscribe(askAhead),
    store.subscribe(({ instances, revision }, before) => {
      if (revision !== before.revision) {
        ahead = undefined
        ask()
      }
      if (!instances || !before.instances || instances === before.instances) return
      if (editedCards(before.instances, instances).length > 0) onEdit(instances)
    }),
  ]
  return () => {
    stopped = true
    clearTimeout(patience)
    clearTimeout(retry)
    for (const stop of stops) stop()
    focusArg(undefined)
    useImpacts.setState(useImpacts.getInitialState())
  }
}

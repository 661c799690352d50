import { create } from "zustand"
import { api } from "../api/client"
import type { UnitImpact } from "../api/types"
import { applyEdit, type Edit, type Instances } from "../model/blueprint"
import { groupBy } from "../model/groupBy"
import { type ArgField, affectedCards, differsOnlyIn, editedCards } from "../model/impact"
import { getOwn, jsonEqual } from "../model/json"
import { cardIdOf, isWithin } from "../model/paths"
import { permissionDenial } from "./permissions"
import type { Project } from "./project"

type ImpactResponse = Record<string, UnitImpact>
type KeyedImpact = UnitImpact & { key: string }

type Impacts = {
  /** By card. A list that did not change keeps its identity, so an answer renders only the marks that it is about. */
  units: ReadonlyMap<string, KeyedImpact[]>
  /** The cards that an edit may affect, and whose impact the server has not yet reported. */
  unchecked: ReadonlySet<string>
}

/** The server nearly always answers sooner than this, and "Not checked yet" would only flicker. */
const UNCHECKED_DELAY_MS = 150

const RETRY_MS = 2000

/** How many answers are kept for an undo, a redo or an expected edit to come back to. */
const KEPT_ANSWERS = 8

const useImpactStore = create<Impacts>(() => ({ units: new Map(), unchecked: new Set() }))

const useFocusedArgStore = create<{ field?: ArgField | undefined }>(() => ({}))

export const focusArg = (field: ArgField | undefined) => useFocusedArgStore.setState({ field })

const useExpectedEditStore = create<{ edit?: Edit }>(() => ({}))

/** Names an edit that the next key or the end of a drag may make. */
export function expectEdit(edit: Edit) {
  if (!jsonEqual(edit, useExpectedEditStore.getState().edit)) useExpectedEditStore.setState({ edit })
}

/** What an update would do to an instance, or to the units below it. */
export const useImpact = (key: string) =>
  useImpactStore(({ units }) => units.get(cardIdOf(key)))?.filter((unit) => isWithin(unit.key, key)) ?? []

export const useUnchecked = (key: string) => useImpactStore(({ unchecked }) => unchecked.has(cardIdOf(key)))

function byCard(answer: ImpactResponse, old: Impacts["units"]): Impacts["units"] {
  const keyed = Object.entries(answer).map(([key, impact]) => ({ key, ...impact }))
  const cards = groupBy(keyed, ({ key }) => cardIdOf(key))
  for (const [card, units] of old) if (jsonEqual(units, cards.get(card))) cards.set(card, units)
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
 * Keeps the impacts in sync with the project, until the returned function is called. The impact of changing the focused
 * arg, and that of the expected edit, are prefetched, so that they render together with the edit, whatever the server's
 * latency.
 */
export function syncImpact({ name, store, settled }: Project): () => void {
  const shown = (): Instances => store.getState().instances ?? new Map()
  // `saved` is the newest blueprint that the server is known to have, and `checked` the one that the shown impacts are
  // for.
  let [saved, checked] = [shown(), shown()]
  let prefetched: { field: ArgField; before: Instances; answer: ImpactResponse } | undefined
  let answers: { instances: Instances; answer: ImpactResponse }[] = []
  let [stopped, isProvisional] = [false, false]
  let uncheckedTimer: ReturnType<typeof setTimeout> | undefined
  let retry: ReturnType<typeof setTimeout> | undefined
  const request = (field?: ArgField) => (stopped ? undefined : api.impact(name, field).catch(() => undefined))

  function showUnchecked() {
    uncheckedTimer = undefined
    const outdated = [...store.getState().states.values()].filter(({ outdated }) => outdated.length > 0)
    // A lost connection has its own warning, and the impacts then stay as they were.
    const unanswered =
      retry === undefined || store.getState().connection !== "live" ? [] : outdated.map(({ key }) => cardIdOf(key))
    useImpactStore.setState({ unchecked: affectedCards(checked, shown(), unanswered) })
  }

  /** The server leaves out the units that an operation is changing. */
  function affectsBusyCard(instances: Instances): boolean {
    const writing = store.getState().operations.filter(({ status, type }) => status === "running" && type !== "refresh")
    if (writing.length === 0) return false
    const affected = affectedCards(checked, instances)
    return writing.some(({ units }) => Object.keys(units).some((key) => affected.has(cardIdOf(key))))
  }

  function show(answer: ImpactResponse, instances: Instances) {
    if (!affectsBusyCard(instances)) checked = instances
    useImpactStore.setState(({ units }) => ({ units: byCard(answer, units) }))
    if (useImpactStore.getState().unchecked.size > 0 || checked !== instances) showUnchecked()
  }

  function retryLater() {
    retry = setTimeout(refresh, RETRY_MS)
    showUnchecked()
  }

  const prefetch = oneAtATime(async () => {
    const [{ field }, before, { revision }] = [useFocusedArgStore.getState(), saved, store.getState()]
    const answer = field && (await request(field))
    if (!field || !answer || revision !== store.getState().revision) return
    // The prefetch treats the arg as unknown. An error caused by that says nothing about the real value.
    prefetched = getOwn(answer, field.key)?.error ? undefined : { field, before, answer }
  })

  const answerFor = (instances: Instances) =>
    answers.find((it) => editedCards(it.instances, instances).length === 0)?.answer

  function keep(instances: Instances, answer: ImpactResponse) {
    answers = [{ instances, answer }, ...answers].slice(0, KEPT_ANSWERS)
  }

  const prefetchExpected = oneAtATime(async () => {
    const [{ edit = {} }, before] = [useExpectedEditStore.getState(), shown()]
    const isDeployed = [...store.getState().states.values()].some(({ status }) => status !== "not_created")
    if (stopped || Object.keys(edit).length === 0 || !isDeployed || permissionDenial("editor")) return
    if (answerFor(applyEdit(before, edit))) return
    await settled()
    const answer = await api.impactAfter(name, edit).catch(() => undefined)
    if (answer && editedCards(before, saved).length === 0) keep(applyEdit(before, edit), answer)
  })

  const refresh = oneAtATime(async () => {
    const asked = saved
    const answer = await request()
    clearTimeout(retry)
    retry = undefined
    if (stopped) return
    if (!answer) return retryLater()
    // The prefetched impacts on screen are newer than this answer, which predates their edit.
    if (isProvisional && editedCards(asked, shown()).length > 0) return
    isProvisional = false
    show(answer, asked)
    if (editedCards(asked, shown()).length === 0) keep(asked, answer)
    prefetch()
    prefetchExpected()
  })

  async function onEdit(instances: Instances) {
    const ofArg = prefetched && differsOnlyIn(prefetched.field, prefetched.before, instances) && prefetched.answer
    const known = answerFor(instances) ?? ofArg
    if (known) {
      isProvisional = true
      show(known, instances)
    }
    uncheckedTimer ??= setTimeout(showUnchecked, UNCHECKED_DELAY_MS)
    await settled()
    saved = instances
    refresh()
  }

  refresh()
  const cleanups = [
    useFocusedArgStore.subscribe(prefetch),
    useExpectedEditStore.subscribe(prefetchExpected),
    store.subscribe(({ instances, revision, operations }, before) => {
      if (operations !== before.operations) answers = []
      if (revision !== before.revision) {
        prefetched = undefined
        refresh()
      }
      if (!instances || !before.instances || instances === before.instances) return
      if (editedCards(before.instances, instances).length > 0) onEdit(instances)
    }),
  ]
  return () => {
    stopped = true
    clearTimeout(uncheckedTimer)
    clearTimeout(retry)
    for (const stop of cleanups) stop()
    focusArg(undefined)
    expectEdit({})
    useImpactStore.setState(useImpactStore.getInitialState())
  }
}

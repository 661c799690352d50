import type { Frame, InstanceState, Operation, Problem, Question } from "../api/types"
import { groupBy } from "./groupBy"
import { jsonEqual } from "./json"

/** The part of a project's state that is built from WebSocket frames. */
export type WatchedState = {
  states: ReadonlyMap<string, InstanceState>
  /** The keys under each composite. It is a new map only when the tree changes. */
  children: ReadonlyMap<string, string[]>
  /** The top-level orphans, which get a card each. */
  orphans: string[]
  /** Those that run or wait, oldest first, and those that were seen to end since the last launch. */
  operations: Operation[]
  /** Counts the events of operations that were queued, started, cancelled or ended. */
  operationChanges: number
  problems: Problem[]
  questions: Question[]
  locked: boolean
  /** Counts snapshots. Events may have been missed before each, so fetched data is refreshed when this changes. */
  snapshots: number
  /** How often secrets were set, locked or unlocked. */
  secretChanges: number
}

export const EMPTY_WATCHED_STATE: WatchedState = {
  states: new Map(),
  children: new Map(),
  orphans: [],
  operations: [],
  operationChanges: 0,
  problems: [],
  questions: [],
  locked: false,
  snapshots: 0,
  secretChanges: 0,
}

export const isActive = ({ status }: Operation) => status === "queued" || status === "running"

/** A person's launch clears away all that have ended, and an end clears away earlier successes. */
function withOperation(operations: Operation[], changed: Operation): Operation[] {
  const stays = (it: Operation) =>
    isActive(it) || (changed.launchedBy === "schedule" && it.launchedBy !== "schedule" && it.status === "failed")
  if (!operations.some(({ id }) => id === changed.id)) return [...operations.filter(stays), changed]
  const kept = operations.filter(({ status }) => status !== "succeeded")
  return kept.map((operation) => (operation.id === changed.id ? changed : operation))
}

function buildTree(
  states: WatchedState["states"],
  old: WatchedState["children"],
): Pick<WatchedState, "children" | "orphans"> {
  const groups = groupBy(states.values(), ({ parentKey }) => (parentKey && states.has(parentKey) ? parentKey : ""))
  const orphans = (groups.get("") ?? []).filter((state) => state.orphaned).map((state) => state.key)
  groups.delete("")
  const children = [...groups].map(([parent, below]) => {
    const [before, keys] = [old.get(parent), below.map((state) => state.key).sort()]
    return [parent, before && jsonEqual(before, keys) ? before : keys] as const
  })
  return { orphans, children: new Map(children) }
}

/** A state that did not change keeps its identity, so a frame renders only the cards that it is about. */
export function applyFrame(watched: WatchedState, frame: Frame): WatchedState {
  if (frame.type === "snapshot") {
    const { instances, operations, problems, questions, locked } = frame.state
    const states = new Map(Object.entries(instances))
    for (const [key, old] of watched.states) if (jsonEqual(old, states.get(key))) states.set(key, old)
    const ended = watched.operations.filter((operation) => !isActive(operation))
    const { secretChanges } = watched
    return {
      states,
      ...buildTree(states, watched.children),
      operations: operations.length > 0 ? operations : ended,
      operationChanges: watched.operationChanges + 1,
      problems,
      questions,
      locked,
      snapshots: watched.snapshots + 1,
      secretChanges,
    }
  }
  const states = new Map(watched.states)
  let { operations, operationChanges, problems, questions, locked, secretChanges } = watched
  /** By operation: a copy of its units, made once for the frame. */
  const units = new Map<string, Operation["units"]>()
  let reshaped = false
  for (const event of frame.events) {
    switch (event.kind) {
      case "instance": {
        const old = states.get(event.state.key)
        reshaped ||= !old || old.orphaned !== event.state.orphaned || old.parentKey !== event.state.parentKey
        states.set(event.state.key, event.state)
        break
      }
      case "removed":
        reshaped = states.delete(event.key) || reshaped
        break
      case "operation":
        operations = withOperation(operations, event.operation)
        operationChanges++
        units.delete(event.operation.id)
        break
      case "cancelling":
        operations = operations.map((it) => (it.id === event.operationId ? { ...it, cancelling: true } : it))
        operationChanges++
        break
      case "unit": {
        const runs = units.get(event.operationId) ?? { ...operations.find(({ id }) => id === event.operationId)?.units }
        runs[event.key] = { outcome: event.outcome, effect: event.effect }
        units.set(event.operationId, runs)
        break
      }
      case "blueprint":
        problems = event.problems
        break
      case "question":
        questions = [...questions.filter(({ id }) => id !== event.question.id), event.question]
        break
      case "question_closed":
        questions = questions.filter(({ id }) => id !== event.id)
        break
      case "secrets":
        locked = event.locked
        secretChanges++
        break
    }
  }
  if (units.size > 0) operations = operations.map((it) => ({ ...it, units: units.get(it.id) ?? it.units }))
  const { children, orphans } = reshaped ? buildTree(states, watched.children) : watched
  return {
    states,
    children,
    orphans,
    operations,
    operationChanges,
    problems,
    questions,
    locked,
    secretChanges,
    snapshots: watched.snapshots,
  }
}

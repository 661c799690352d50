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
  /** The running operation, or else the last that was seen to end. */
  operation: Operation | undefined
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
  operation: undefined,
  problems: [],
  questions: [],
  locked: false,
  snapshots: 0,
  secretChanges: 0,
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
    const { instances, currentOperation, problems, questions, locked } = frame.state
    const states = new Map(Object.entries(instances))
    for (const [key, old] of watched.states) if (jsonEqual(old, states.get(key))) states.set(key, old)
    const ended = watched.operation?.status === "running" ? undefined : watched.operation
    const [operation, snapshots] = [currentOperation ?? ended, watched.snapshots + 1]
    const { secretChanges } = watched
    return {
      states,
      ...buildTree(states, watched.children),
      operation,
      problems,
      questions,
      locked,
      snapshots,
      secretChanges,
    }
  }
  const states = new Map(watched.states)
  let { operation, problems, questions, locked, secretChanges } = watched
  let units: Operation["units"] | undefined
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
        operation = event.operation
        units = undefined
        break
      case "cancelling":
        operation &&= { ...operation, cancelling: true }
        break
      case "unit":
        units ??= { ...operation?.units }
        units[event.key] = { outcome: event.outcome, effect: event.effect }
        break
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
  if (operation && units) operation = { ...operation, units }
  const { children, orphans } = reshaped ? buildTree(states, watched.children) : watched
  return {
    states,
    children,
    orphans,
    operation,
    problems,
    questions,
    locked,
    secretChanges,
    snapshots: watched.snapshots,
  }
}

import { useEffect } from "react"
import { api } from "../api/client"
import { jsonEqual } from "../model/json"
import type { Library } from "../model/library"
import { notifyError } from "./toasts"
import { useWorkspace } from "./workspace"

export const useLibrary = () => useWorkspace((workspace) => workspace.library)

let lastLibrary: unknown
/** The types whose stubs a card or a form has needed whole. */
const wanted = new Set<string>()

/** The whole components for those of `types` that are stubs. One that cannot be had stays a stub. */
async function fetchFullComponents(components: Library["components"], types: string[]) {
  const stubs = types.filter((type) => components.get(type)?.stub)
  const fetched = await Promise.all(stubs.map((type) => api.component(type).catch(notifyError)))
  return fetched.flatMap((component) => (component ? [[component.type, component] as const] : []))
}

/** Loads and completions take turns, so that a slow one cannot undo a later one. */
let queue: Promise<unknown> = Promise.resolve()

function enqueue(work: () => Promise<void>) {
  const done = queue.then(work)
  queue = done.catch(() => {})
  return done
}

export const loadLibrary = () =>
  enqueue(async () => {
    const fresh = await api.library()
    const listed = new Map(Object.entries(fresh.components))
    const full = await fetchFullComponents(listed, [...wanted])
    if (jsonEqual([fresh, full], lastLibrary)) return
    lastLibrary = [fresh, full]
    const [components, entities] = [new Map([...listed, ...full]), new Map(Object.entries(fresh.entities))]
    useWorkspace.setState({ library: { components, entities, problems: fresh.problems } })
  })

/** Puts whole components in the place of these types' stubs. */
export function loadFullComponents(types: string[]) {
  const library = () => useWorkspace.getState().library
  const missing = [...new Set(types)].filter((type) => library().components.get(type)?.stub && !wanted.has(type))
  if (missing.length === 0) return
  for (const type of missing) wanted.add(type)
  enqueue(async () => {
    const full = await fetchFullComponents(library().components, missing)
    useWorkspace.setState({ library: { ...library(), components: new Map([...library().components, ...full]) } })
  })
}

/** A type's component. If that is a stub, the whole one follows. */
export function useComponent(type: string) {
  const component = useLibrary().components.get(type)
  useEffect(() => loadFullComponents(component?.stub ? [type] : []), [component, type])
  return component
}

import { useEffect } from "react"
import { api } from "../api/client"
import { jsonEqual } from "../model/json"
import type { Library } from "../model/library"
import { notifyError } from "./toasts"
import { useWorkspace } from "./workspace"

export const useLibrary = () => useWorkspace((workspace) => workspace.library)

let lastLibrary: unknown
/** The types whose full components a card or a form has needed. A library reload fetches them again. */
const wanted = new Set<string>()

/** Fetches the full components for those of `types` that are stubs. One whose request fails stays a stub. */
async function fetchFullComponents(components: Library["components"], types: string[]) {
  const stubs = types.filter((type) => components.get(type)?.stub)
  const fetched = await Promise.all(stubs.map((type) => api.component(type).catch(notifyError)))
  return fetched.flatMap((component) => (component ? [[component.type, component] as const] : []))
}

/** Library requests run one at a time, so that a slow one cannot overwrite a later one. */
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

/** The library lists some components only as stubs. This replaces these types' stubs with the full components. */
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

/** A type's component. If it is a stub, this fetches the full one and renders again. */
export function useComponent(type: string) {
  const component = useLibrary().components.get(type)
  useEffect(() => loadFullComponents(component?.stub ? [type] : []), [component, type])
  return component
}

import type { Component, Entity, Problem } from "../api/types"

export type Library = {
  components: ReadonlyMap<string, Component>
  entities: ReadonlyMap<string, Entity>
  problems: Problem[]
}

export const entityTitle = (library: Library, entity: string) => library.entities.get(entity)?.title ?? entity

export const entityColor = (library: Library, entity: string | undefined) =>
  library.entities.get(entity ?? "")?.color ?? "var(--wire)"

/** A component takes the colour of its first output, and a plugin's resource that of its provider. */
export const componentColor = (library: Library, component: Component | undefined) =>
  entityColor(
    library,
    ((component?.plugin && component.inputs.provider) || Object.values(component?.outputs ?? {})[0])?.entity,
  )

/** The outputs that a card has a port for: those that are not folded, and those among `wired`. */
export const shownOutputs = (component: Component | undefined, wired: string[] = []) =>
  Object.entries(component?.outputs ?? {}).filter(([name, { folded }]) => !folded || wired.includes(name))

export const isAssignable = (library: Library, given: string, wanted: string) =>
  wanted === "any" || given === wanted || (library.entities.get(given)?.extends.includes(wanted) ?? false)

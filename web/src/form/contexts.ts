import { createContext, type ReactNode } from "react"

/**
 * Whether the store still holds the values that the fields below were rendered from. A field asks before it saves on
 * unmount, when its props may be stale.
 */
export const IsCurrentContext = createContext<() => boolean>(() => true)

/** The fields below show their values, and offer no way to change them. */
export const ReadOnlyContext = createContext(false)

/** Lets the fields below take wires in place of values. */
export const WiringContext = createContext<
  | {
      /** The paths that have a wire. */
      paths: string[]
      wire: (path: string, place: "own" | "within") => ReactNode
      picker: ((path: string, label: string, close: () => void) => ReactNode) | undefined
    }
  | undefined
>(undefined)

/** Gives what is to stand in the head of the field at a path, beside its label. */
export const FieldMarkContext = createContext<(path: string, label: string) => ReactNode>(() => null)

/** Whether the form is made from a plugin's schema. */
export const PluginFormContext = createContext(false)

/** False around fields whose values are not in the blueprint, which nobody else can overwrite. */
export const InBlueprintContext = createContext(true)

import { create } from "zustand"
import type { JsonObject } from "../model/json"

/** An action of the unit `key`, with the values that its form starts from. */
export type ChosenAction = { key: string; name: string; args?: JsonObject | undefined }

export const useActionStore = create<{ chosen: ChosenAction | undefined }>(() => ({ chosen: undefined }))

export const chooseAction = (chosen: ChosenAction | undefined) => useActionStore.setState({ chosen })

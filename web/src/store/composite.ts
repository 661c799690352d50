import { useCallback, useMemo } from "react"
import { create } from "zustand"
import { api } from "../api/client"
import { useFetched } from "../ui/useFetched"
import { useLibrary } from "./library"
import { useInstance, useOpenProject, useProject } from "./project"

/** The composite whose children are drawn in place of the project. */
export const useCompositeStore = create<{ key: string | undefined }>(() => ({ key: undefined }))

export const openComposite = (key: string | undefined) => useCompositeStore.setState({ key })

/** The units below a composite, read again whenever what they are made from changes. */
export function useChildUnits(key: string) {
  const { name, settled } = useOpenProject()
  const root = useInstance(key.split(".")[0] ?? key)
  const tree = useProject((project) => project.children)
  const library = useLibrary()
  const fetch = useCallback(() => settled().then(() => api.children(name, key)), [name, key, settled])
  return useFetched(
    fetch,
    useMemo(() => [root, tree, library], [root, tree, library]),
  )
}

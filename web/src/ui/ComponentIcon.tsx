import { Box, Boxes, type LucideIcon } from "lucide-react"
import { create } from "zustand"
import type { Component } from "../api/types"
import { componentColor } from "../model/library"
import { useLibrary } from "../store/library"
import { notifyError } from "../store/toasts"
import { tintStyle } from "./tint"

const useIcons = create<{ icons?: ReadonlyMap<string, unknown> }>(() => ({}))

import("./allIcons").then((exported) => {
  const icons = new Map(Object.entries(exported).map(([name, icon]) => [name.toLowerCase(), icon]))
  useIcons.setState({ icons })
}, notifyError)

/** Lucide exports `key-round` as `KeyRoundIcon`. */
const exportName = (icon: string) => `${icon.replaceAll("-", "").toLowerCase()}icon`

export function ComponentIcon({ component }: { component: Component | undefined }) {
  const name = component?.icon && exportName(component.icon)
  const named = useIcons(({ icons }) => (name ? icons?.get(name) : undefined))
  // Icons are objects; the package's functions, such as `createLucideIcon`, are not.
  const Icon = typeof named === "object" ? (named as LucideIcon) : component?.kind === "composite" ? Boxes : Box
  return (
    <span className="component-icon" style={tintStyle(componentColor(useLibrary(), component))}>
      <Icon />
    </span>
  )
}

import type { CSSProperties } from "react"

/** Hands an entity's colour to the style sheets, as `--tint`. */
export const tintStyle = (color: string | undefined) => ({ "--tint": color }) as CSSProperties

import { useMemo } from "react"
import { encode } from "uqr"

/** What the largest QR code holds, with the least error correction. */
const MAX_BYTES = 2953
/** The blank margin that the standard asks for, in modules. */
const QUIET_ZONE = 4

function draw(text: string) {
  if (new TextEncoder().encode(text).length > MAX_BYTES) return undefined
  const { size, data } = encode(text, { border: QUIET_ZONE, boostEcc: true })
  const modules = data.flatMap((row, y) => row.flatMap((isDark, x) => (isDark ? `M${x} ${y}h1v1h-1z` : [])))
  return { size, path: modules.join("") }
}

/** Black on white in both themes, since some scanners read no other. */
export default function QrCode({ text, label }: { text: string; label: string }) {
  const code = useMemo(() => draw(text), [text])
  if (!code) return <p className="muted">It is too long for a QR code, which holds {MAX_BYTES} bytes.</p>
  return (
    <svg className="qr-code" role="img" aria-label={label} viewBox={`0 0 ${code.size} ${code.size}`}>
      <rect width={code.size} height={code.size} fill="#fff" />
      <path d={code.path} fill="#000" shapeRendering="crispEdges" />
    </svg>
  )
}

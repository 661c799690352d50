import { useLayoutEffect, useRef, useState } from "react"

const OVERSCAN_ROWS = 20

/** Virtualizes rows of equal height: gives the range to render, and the style that reserves room for the rest. */
export function useVirtualRows(total: number, rowHeight: number) {
  const box = useRef<HTMLDivElement>(null)
  const [top, setTop] = useState(0)
  useLayoutEffect(() => {
    const element = box.current
    const onScroll = () => setTop(Math.floor((element?.scrollTop ?? 0) / rowHeight))
    element?.addEventListener("scroll", onScroll)
    return () => element?.removeEventListener("scroll", onScroll)
  }, [rowHeight])
  const first = Math.max(0, Math.min(top, total) - OVERSCAN_ROWS)
  const end = Math.min(total, top + Math.ceil(innerHeight / rowHeight) + OVERSCAN_ROWS)
  return { box, first, end, style: { height: total * rowHeight, paddingTop: first * rowHeight } }
}

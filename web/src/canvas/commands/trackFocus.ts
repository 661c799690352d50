/**
 * Gives the element that a key counts as pressed on. A control that goes away, such as the button that removes its own
 * row, leaves the focus on the body. If that was in the inspector, or in a dialog opened from it, keys still count there.
 */
export function trackFocus(signal: AbortSignal): () => Element {
  let last: Element | undefined
  let inspector: Element | null = null
  function record({ target }: Event) {
    if (!(target instanceof Element)) return
    last = target
    if (!target.closest("[role=dialog], [role=menu], .backdrop")) inspector = target.closest(".inspector")
  }
  for (const type of ["focusin", "pointerdown"]) addEventListener(type, record, { capture: true, signal })
  return () => {
    const focused = document.activeElement ?? document.body
    return focused === document.body && !last?.isConnected && inspector?.isConnected ? inspector : focused
  }
}

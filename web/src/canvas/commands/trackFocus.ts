/**
 * Returns a getter for the element that shortcuts treat as focused. When a focused control unmounts, such as a button
 * that removes its own row, the focus falls to the body. If it was in the inspector or a dialog opened from it, the
 * getter returns the inspector, so that Backspace does not then remove the card.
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

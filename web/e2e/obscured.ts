/**
 * For the page. Names each control, status and heading that is off the screen, cut off or under something else, and
 * each box that scrolls sideways. An open menu or dialog is all that counts. Cards are panned, and logs and values scroll.
 */
export function obscuredElements(): string[] {
  const layer = [...document.querySelectorAll(".modal, .menu")].at(-1) ?? document.body
  const shown = (selector: string) =>
    [layer, ...layer.querySelectorAll(selector)].filter(
      (element) =>
        element.checkVisibility({ visibilityProperty: true }) &&
        element.getBoundingClientRect().width > 1 &&
        !element.closest(".react-flow, .log, pre, [inert], [cmdk-label]"),
    )
  const scrolls = (element: Element) => getComputedStyle(element).overflowY === "auto"
  const inScroller = ({ parentElement: parent }: Element): boolean =>
    parent !== null && ((scrolls(parent) && parent.scrollHeight > parent.clientHeight) || inScroller(parent))

  function fault(element: Element) {
    const { left, right, top, bottom } = element.getBoundingClientRect()
    // Not `innerWidth`, which a phone widens to hold whatever sticks out.
    const { clientWidth, clientHeight } = document.documentElement
    if (left < 0 || right > clientWidth) return "off the side"
    if (inScroller(element)) return undefined
    if (top < 0 || bottom > clientHeight) return "off the top or the bottom"
    const hits = [left + 4, right - 4].map((x) => document.elementFromPoint(x, (top + bottom) / 2))
    return hits.every((hit) => element.contains(hit)) ? undefined : "covered"
  }

  const named = (why: string | undefined, element: Element) => (why ? `${why}: ${element.outerHTML.slice(0, 200)}` : [])
  return [
    ...shown("button, input, select, textarea, h1, h2, .badge, .status").flatMap((it) => named(fault(it), it)),
    ...shown("*")
      .filter((box) => scrolls(box) && box.scrollWidth > box.clientWidth)
      .flatMap((box) => named("scrolls sideways", box)),
  ]
}

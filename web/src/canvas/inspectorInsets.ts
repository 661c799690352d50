/** How many pixels at the right and at the bottom of the stage an open inspector takes, as the style sheets lay it out. */
export function inspectorInsets(): { right: number; bottom: number } {
  const style = getComputedStyle(document.documentElement)
  const cssVariable = (name: string) => Number.parseFloat(style.getPropertyValue(name))
  const sheet = cssVariable("--sheet")
  if (sheet === 0) return { right: cssVariable("--inspector") + cssVariable("--space-3"), bottom: 0 }
  const height = (selector: string) => document.querySelector(selector)?.clientHeight ?? 0
  // The operation's bar then rests on the inspector.
  return { right: 0, bottom: sheet * height(".stage") + height(".operation-bars") }
}

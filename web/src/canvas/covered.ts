/** How many pixels at the right and at the bottom of the stage an open inspector takes, as the style sheets lay it out. */
export function covered(): { right: number; bottom: number } {
  const style = getComputedStyle(document.documentElement)
  const token = (name: string) => Number.parseFloat(style.getPropertyValue(name))
  const sheet = token("--sheet")
  if (sheet === 0) return { right: token("--inspector") + token("--space-3"), bottom: 0 }
  const height = (selector: string) => document.querySelector(selector)?.clientHeight ?? 0
  // The operation's bar then rests on the inspector.
  return { right: 0, bottom: sheet * height(".stage") + height(".progress") }
}

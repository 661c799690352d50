import type { Page } from "@playwright/test"

/** A blueprint of `count` notes in a grid, each wired to the one on its left. */
export function grid(count: number): string {
  const columns = Math.ceil(Math.sqrt(count * 1.5))
  const lines = Array.from({ length: count }, (_, n) => {
    const position = `{x: ${(n % columns) * 320}, y: ${Math.floor(n / columns) * 220}}`
    const inputs = n % columns ? `, inputs: {after: [n${n - 1}.token]}` : ""
    return `  n${n}: {type: lab.note, position: ${position}${inputs}}\n`
  })
  return `version: 1\ninstances:\n${lines.join("")}`
}

/** Runs `act`, and returns the keys of the cards in the page that React rendered meanwhile. */
export async function cardsRenderedBy(page: Page, act: () => Promise<void>): Promise<string[]> {
  // React keeps an element's props on it, and they are a new object after each render.
  const changed = await page.evaluateHandle(() => {
    const props = (card: Element) => Object.entries(card).find(([name]) => name.startsWith("__reactProps"))?.[1]
    const cards = () => [...document.querySelectorAll<HTMLElement>(".card")]
    const before = new Map(cards().map((card) => [card, props(card)]))
    return () => cards().flatMap((card) => (before.get(card) === props(card) ? [] : (card.dataset.key ?? "")))
  })
  await act()
  return changed.evaluate((list) => list())
}

import { existsSync, readFileSync } from "node:fs"
import AxeBuilder from "@axe-core/playwright"
import { test as base, expect, type Locator, type Page } from "@playwright/test"
import { letReactSeeFills } from "./browsers"
import { Workspace } from "./workspace"

/** What a person does on the canvas. */
class Canvas {
  constructor(private readonly page: Page) {}

  /** The same in another tab. */
  in = (page: Page) => new Canvas(page)

  card = (key: string) => this.page.locator(`.react-flow [data-key="${key}"]`)
  port = (key: string, handle: string) => this.card(key).locator(`[data-handleid="${handle}"]`)
  button = (name: string) => this.page.getByRole("button", { name, exact: true })
  field = (label: string) => this.page.getByRole("complementary").getByLabel(label, { exact: true })
  spot = (key: string) => this.page.locator(`[data-id="${key}"]`).evaluate((node) => node.style.transform)
  pick = (key: string) => this.card(key).locator(".card-head").click()

  /** The distinct statuses of all cards and children. */
  statuses = () =>
    this.page
      .locator(".react-flow [data-status]")
      .evaluateAll((cards) => [...new Set(cards.map((card) => card.getAttribute("data-status")))])

  async enter(label: string, text: string) {
    await this.field(label).fill(text)
    await this.field(label).blur()
  }

  async signIn(token: string) {
    await this.page.getByLabel("Token", { exact: true }).fill(token)
    await this.button("Sign in").click()
    await expect(this.account()).toBeVisible()
  }

  account = () => this.page.getByRole("button", { name: /^Signed in as/ })

  async fromAccount(item: string) {
    await this.account().click()
    await this.page.getByRole("menuitem", { name: item }).click()
  }

  async add(type: string) {
    await this.page.getByRole("button", { name: "Add component" }).click()
    await this.page.getByRole("combobox").fill(type)
    await expect(this.page.getByRole("option", { selected: true })).toContainText(type)
    await this.page.keyboard.press("Enter")
  }

  async drag(from: Locator, to: Locator | { x: number; y: number }) {
    await from.hover()
    await this.page.mouse.down()
    const box = "x" in to ? { ...to, width: 0, height: 0 } : await to.boundingBox()
    if (!box) throw new Error("there is nothing to drag to")
    await this.page.mouse.move(box.x + box.width / 2, box.y + box.height / 2, { steps: 6 })
    await this.page.mouse.up()
  }

  async plan(operation: "Update" | "Refresh" | "Recreate" | "Destroy") {
    if (operation === "Update") return this.page.getByRole("button", { name: /^Update/ }).click()
    await this.button("More operations").click()
    await this.page.getByRole("menuitem", { name: new RegExp(`^${operation}`) }).click()
  }

  async apply(outcome: string) {
    await this.button("Apply").click()
    await expect(this.page.getByRole("dialog")).toBeHidden()
    await this.expectOperation(outcome)
  }

  expectOperation = (outcome: string) =>
    expect(this.page.getByRole("region", { name: "Operation" })).toContainText(outcome)

  /** With every fade at its end. Firefox's media cannot be emulated, so there the page's own switch is set. */
  async showTheme(colorScheme: "dark" | "light") {
    await this.page.emulateMedia({ colorScheme, reducedMotion: "reduce" })
    await this.page.evaluate((theme) => {
      const { dataset } = document.documentElement
      if (dataset.theme || !matchMedia(`(prefers-color-scheme: ${theme})`).matches) dataset.theme = theme
      for (const fade of document.getAnimations()) if (fade.effect?.getTiming().iterations === 1) fade.finish()
    }, colorScheme)
  }

  async expectAccessible() {
    for (const colorScheme of ["dark", "light"] as const) {
      await this.showTheme(colorScheme)
      // The default mode opens a second tab, which is slow and takes the focus from a field. It only adds other origins' frames.
      const { violations } = await new AxeBuilder({ page: this.page }).setLegacyMode().analyze()
      const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical")
      expect(serious.flatMap(({ id, nodes }) => nodes.map((node) => `${colorScheme}, ${id}: ${node.html}`))).toEqual([])
    }
  }
}

/** Puts the page of another build in place of the embedded one, under the server's own headers. */
function swapPage(html: string) {
  addEventListener("DOMContentLoaded", () => {
    const embedded = document.querySelector("script")?.getAttribute("src")
    if (embedded && html.includes(embedded)) return
    document.documentElement.lang = "en"
    document.body.replaceChildren(document.createRange().createContextualFragment(html))
  })
}

// biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern
async function temporary({}, provide: (workspace: Workspace) => Promise<void>) {
  const workspace = new Workspace()
  await provide(workspace)
  await workspace.dispose()
}

export const test = base.extend<{ workspace: Workspace; another: Workspace; canvas: Canvas }>({
  workspace: temporary,
  another: temporary,
  async context({ context, browserName }, provide) {
    if (browserName === "firefox") await context.addInitScript(letReactSeeFills)
    // A build of the canvas can stand in for the one in the binary, which saves compiling Rust for each change.
    const dist = process.env.CANVAS_DIST
    if (dist) {
      await context.route(/\/assets\/|\/logo\.svg/, (route) => {
        const path = dist + new URL(route.request().url()).pathname
        const contentType = path.endsWith(".css") ? "text/css" : "text/javascript"
        return route.fulfill(existsSync(path) ? { path } : { contentType, body: "" })
      })
      await context.addInitScript(swapPage, readFileSync(`${dist}/index.html`, "utf8"))
    }
    await provide(context)
  },
  async canvas({ page }, provide) {
    const faults: string[] = []
    // Firefox reports a refused WebSocket as an error of the page, which a test that stops its server may cause.
    page.on("pageerror", ({ message }) => /^Firefox can.t establish a connection/.test(message) || faults.push(message))
    page.on("console", (message) => /Content.Security.Policy/.test(message.text()) && faults.push(message.text()))
    await provide(new Canvas(page))
    expect(faults).toEqual([])
  },
})

export { expect }

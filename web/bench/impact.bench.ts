import type { Page, Request } from "@playwright/test"
import { expect, test } from "../e2e/fixtures"
import { grid } from "../e2e/grid"

const EDITS = 7

/** The milliseconds from the next key or drop to the end of the frame that shows a card's mark. */
const timeToPaint = (page: Page, id: string) =>
  page.evaluateHandle((id) => {
    const took = new Promise<number>((resolve) => {
      let start = 0
      for (const type of ["keydown", "pointerup"]) {
        addEventListener(type, (event) => (start = event.timeStamp), { capture: true, once: true })
      }
      const observer = new MutationObserver(() => {
        if (!document.querySelector(`[data-impact="${id}"][data-consequence]`)) return
        observer.disconnect()
        requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start)))
      })
      observer.observe(document.body, { subtree: true, childList: true, attributes: true })
    })
    return { took }
  }, id)

/** Gives a function that waits until no request has been under way for half a second. */
function watchRequests(page: Page) {
  const open = new Set<Request>()
  let last = 0
  function end(request: Request) {
    open.delete(request)
    last = performance.now()
  }
  page.on("request", (request) => open.add(request))
  // The requests of a page that is left never end.
  page.on("framenavigated", () => open.clear())
  page.on("requestfinished", end).on("requestfailed", end)
  return () => {
    last = performance.now()
    return expect.poll(() => open.size === 0 && performance.now() - last > 500, { intervals: [100] }).toBe(true)
  }
}

/** The main thread's processor time hangs less on what else the machine does. */
type Timing = { wall: number; thread: number }

function spread(times: Timing[]) {
  const sorted = (part: keyof Timing) => times.map((time) => Math.round(time[part])).sort((a, b) => a - b)
  const [wall, middle] = [sorted("wall"), times.length >> 1]
  return { Least: wall[0], Median: wall[middle], Most: wall.at(-1), "Main thread": sorted("thread")[middle] }
}

for (const downstream of [38, 999]) {
  test(`an edit among 1,000 cards reaches ${downstream}`, async ({ page, workspace, canvas }) => {
    const reached = Array.from({ length: downstream }, (_, n) => {
      const position = `{x: ${320 * (1 + (n % 38))}, y: ${-220 * (1 + Math.floor(n / 38))}}`
      return `  d${n}: {type: lab.step, position: ${position}, inputs: {after: [${n % 38 ? `d${n - 1}` : "edited"}.token]}}\n`
    })
    const edited =
      "  edited: {type: lab.step, position: {x: 0, y: -220}}\n  source: {type: lab.step, position: {x: 0, y: -440}}\n"
    workspace.copyLab()
    workspace.write("projects/diamond.yaml", grid(Math.max(998 - downstream, 0)) + edited + reached.join(""))
    workspace.run("update", "diamond", "--yes")
    async function open(address: string) {
      await page.goto(address)
      await canvas.button("Find an instance").click()
      await page.getByRole("combobox").fill("edited")
      await page.keyboard.press("Enter")
      await expect(canvas.card("d0")).toBeVisible()
    }
    await open((await workspace.serve()).href)
    const quiet = watchRequests(page)
    const devtools = await page.context().newCDPSession(page)
    await devtools.send("Performance.enable", { timeDomain: "threadTicks" })
    async function threadTime() {
      const { metrics } = await devtools.send("Performance.getMetrics")
      return 1000 * (metrics.find(({ name }) => name === "ThreadTime")?.value ?? 0)
    }
    async function time(key?: string) {
      await quiet()
      const [timer, before] = [await timeToPaint(page, "d0"), await threadTime()]
      await (key ? page.keyboard.press(key) : page.mouse.up())
      const wall = await timer.evaluate(({ took }) => took)
      return { wall, thread: (await threadTime()) - before }
    }
    async function undo() {
      await quiet()
      await page.evaluate(() => document.querySelector<HTMLElement>(":focus")?.blur())
      await page.keyboard.press("Control+z")
      await expect(page.locator("[data-impact]")).toHaveCount(0)
    }
    const [typed, redone]: [Timing[], Timing[]] = [[], []]
    for (let edit = 0; edit < EDITS; edit++) {
      await canvas.field("Text").fill(`edit ${edit}`)
      typed.push(await time("Enter"))
      await undo()
      redone.push(await time("Control+y"))
      await undo()
    }
    async function removeAndWire(prepare?: () => Promise<void>) {
      const [removed, wired]: [Timing[], Timing[]] = [[], []]
      for (let edit = 0; edit < EDITS; edit++) {
        await prepare?.()
        await canvas.pick("edited")
        removed.push(await time("Delete"))
        await undo()
        await canvas.port("source", "outputs:token").hover()
        await page.mouse.down()
        await canvas.port("edited", "inputs:after").hover()
        wired.push(await time())
        await undo()
      }
      return { removed: spread(removed), wired: spread(wired) }
    }
    const asked = await removeAndWire()
    await page.addInitScript(() => {
      const send = window.fetch
      window.fetch = (request, options) =>
        request instanceof Request && request.url.endsWith("/impact/after") ? Promise.reject() : send(request, options)
    })
    // A new page has kept no answer.
    const unasked = await removeAndWire(async () => {
      const address = page.url()
      await page.goto("about:blank")
      await open(address)
    })
    console.table({
      "An arg, asked ahead": spread(typed),
      "A redo, answered before": spread(redone),
      "A removal, asked ahead": asked.removed,
      "A wire, asked ahead": asked.wired,
      "A removal, not asked": unasked.removed,
      "A wire, not asked": unasked.wired,
    })
  })
}

import type { Page, Request } from "@playwright/test"
import { expect, test } from "../e2e/fixtures"
import { grid } from "../e2e/grid"

const EDITS = 9

/** The milliseconds from the next key to the end of the frame that shows a card's mark. */
const timeToPaint = (page: Page, id: string) =>
  page.evaluateHandle((id) => {
    const took = new Promise<number>((resolve) => {
      let start = 0
      addEventListener("keydown", (event) => (start = event.timeStamp), { capture: true, once: true })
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
    const edited = "  edited: {type: lab.step, position: {x: 0, y: -220}}\n"
    workspace.copyLab()
    workspace.write("projects/diamond.yaml", grid(999 - downstream) + edited + reached.join(""))
    workspace.run("update", "diamond", "--yes")
    await page.goto((await workspace.serve()).href)
    await canvas.button("Find an instance").click()
    await page.getByRole("combobox").fill("edited")
    await page.keyboard.press("Enter")
    await expect(canvas.card("d0")).toBeVisible()
    const quiet = watchRequests(page)
    const devtools = await page.context().newCDPSession(page)
    await devtools.send("Performance.enable", { timeDomain: "threadTicks" })
    async function threadTime() {
      const { metrics } = await devtools.send("Performance.getMetrics")
      return 1000 * (metrics.find(({ name }) => name === "ThreadTime")?.value ?? 0)
    }
    async function time(key: string) {
      await quiet()
      const [timer, before] = [await timeToPaint(page, "d0"), await threadTime()]
      await page.keyboard.press(key)
      const wall = await timer.evaluate(({ took }) => took)
      return { wall, thread: (await threadTime()) - before }
    }
    async function undo() {
      await quiet()
      await page.evaluate(() => document.querySelector<HTMLElement>(":focus")?.blur())
      await page.keyboard.press("Control+z")
      await expect(page.locator("[data-impact]")).toHaveCount(0)
    }
    const [typed, redone, removed]: [Timing[], Timing[], Timing[]] = [[], [], []]
    for (let edit = 0; edit < EDITS; edit++) {
      await canvas.field("Text").fill(`edit ${edit}`)
      typed.push(await time("Enter"))
      await undo()
      redone.push(await time("Control+y"))
      await undo()
    }
    for (let edit = 0; edit < EDITS; edit++) {
      await canvas.pick("edited")
      removed.push(await time("Delete"))
      await undo()
    }
    console.table({
      "An arg, asked ahead": spread(typed),
      "A redo, answered before": spread(redone),
      "A removal, asked ahead": spread(removed),
    })
  })
}

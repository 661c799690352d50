import type { Page } from "@playwright/test"
import { expect, test } from "../e2e/fixtures"
import { cardsRenderedBy, grid } from "../e2e/grid"

const FRAMES = 120
const COSTS = ["ThreadTime", "ScriptDuration", "RecalcStyleDuration", "LayoutDuration"]

/** Launches one refresh after another, until the returned function is called. */
function keepRefreshing(page: Page, project: string) {
  let going = true
  const { origin } = new URL(page.url())
  const loop = (async () => {
    while (going) {
      // While one runs, the next is refused.
      await page.request.post(`${origin}/api/v1/projects/${project}/operations`, {
        data: { type: "refresh" },
        headers: { origin },
      })
      await new Promise((resolve) => setTimeout(resolve, 100))
    }
  })()
  return () => {
    going = false
    return loop
  }
}

/** Drags the card in a circle, one move a frame, and gives the milliseconds for each move. */
async function drag(page: Page, id: string) {
  const devtools = await page.context().newCDPSession(page)
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" })
  const read = async () =>
    new Map((await devtools.send("Performance.getMetrics")).metrics.map(({ name, value }) => [name, value]))
  const box = await page.locator(`[data-id="${id}"]`).boundingBox()
  if (!box) throw new Error(`${id} is not in view`)
  const [x, y] = [box.x + box.width / 2, box.y + 12]
  await page.mouse.move(x, y)
  await page.mouse.down()
  await page.mouse.move(x + 40, y, { steps: 10 })
  await expect(page.locator(".dragging.react-flow__node")).toHaveCount(1)
  const [before, start] = [await read(), performance.now()]
  for (let frame = 0; frame < FRAMES; frame++)
    await page.mouse.move(x + 40 * Math.cos(frame / 8), y + 40 * Math.sin(frame / 8))
  const [wall, after] = [performance.now() - start, await read()]
  await page.mouse.up()
  const each = (ms: number) => Math.round((ms / FRAMES) * 100) / 100
  const costs = COSTS.map((name) => [name, each(1000 * ((after.get(name) ?? 0) - (before.get(name) ?? 0)))])
  return { Wall: each(wall), ...Object.fromEntries(costs) }
}

test("a frame of a drag among 1,000 cards costs at most twice one among 50", async ({ page, workspace, canvas }) => {
  workspace.copyLab()
  const sizes = [
    [50, "a", "a22"],
    [1000, "b", "b500"],
  ] as const
  for (const [count, prefix] of sizes) {
    workspace.write(`projects/p${count}.yaml`, grid(count).replaceAll(/\bn(?=\d)/g, prefix))
    workspace.run("update", `p${count}`, "--yes")
  }
  let states = 0
  page.on("websocket", (socket) =>
    socket.on("framereceived", ({ payload }) => (states += String(payload).split('"kind":"instance"').length - 1)),
  )
  const link = await workspace.serve()
  await page.goto(link.href)
  const results: Record<string, Record<string, number>> = {}
  for (const [count, , id] of sizes) {
    await page.goto(`${link.origin}/projects/p${count}`)
    await canvas.button("Find an instance").click()
    await page.getByRole("combobox").fill(id)
    await page.keyboard.press("Enter")
    await expect(canvas.card(id)).toBeInViewport()
    await canvas.button("Close the inspector").click()
    const rendered = await cardsRenderedBy(page, async () => {
      workspace.run("refresh", `p${count}`, id, "--yes")
      await canvas.expectOperation("Refresh succeeded")
    })
    expect(rendered).toEqual([id])
    const stop = keepRefreshing(page, `p${count}`)
    states = 0
    await expect.poll(() => states).toBeGreaterThan(0)
    states = 0
    results[count] = { ...(await drag(page, id)), States: states, Cards: await page.locator(".card").count() }
    await stop()
  }
  console.table(results)
  for (const cost of ["ThreadTime", "Wall"]) expect(results[1000][cost]).toBeLessThanOrEqual(2 * results[50][cost])
})

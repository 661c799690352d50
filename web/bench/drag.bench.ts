import type { Page } from "@playwright/test"
import { expect, test } from "../e2e/fixtures"
import { cardsRenderedBy, grid } from "../e2e/grid"

const FRAMES = 20
const COSTS = ["ThreadTime", "ScriptDuration", "RecalcStyleDuration", "LayoutDuration"]

/** Updates and destroys the whole project in turn, until the returned function is called. */
function keepOperating(page: Page, project: string) {
  let going = true
  const { origin } = new URL(page.url())
  const requests = [{ type: "update" }, { type: "destroy", options: { all: true } }]
  const loop = (async () => {
    for (let turn = 0; going; ) {
      const options = { data: requests[turn % 2], headers: { origin }, timeout: 0 }
      // While one runs, the next is refused.
      if ((await page.request.post(`${origin}/api/v1/projects/${project}/operations`, options)).ok()) turn++
      await new Promise((resolve) => setTimeout(resolve, 100))
    }
  })()
  return () => {
    going = false
    return loop
  }
}

/** Drags the card in a circle, one move a frame, and gives the milliseconds for each move. */
async function drag(page: Page, id: string, part = "") {
  const devtools = await page.context().newCDPSession(page)
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" })
  const read = async () =>
    new Map((await devtools.send("Performance.getMetrics")).metrics.map(({ name, value }) => [name, value]))
  const box = await page.locator(`[data-id="${id}"] ${part}`).boundingBox()
  if (!box) throw new Error(`${id} is not in view`)
  const [x, y] = [box.x + box.width / 2, box.y + 12]
  await page.mouse.move(x, y)
  await page.mouse.down()
  await page.mouse.move(x + 40, y, { steps: 10 })
  await expect(page.locator(`.dragging[data-id="${id}"]`)).toHaveCount(1)
  const [before, start] = [await read(), performance.now()]
  for (let frame = 0; frame < FRAMES; frame++)
    await page.mouse.move(x + 40 * Math.cos(frame / 8), y + 40 * Math.sin(frame / 8))
  const [wall, after] = [performance.now() - start, await read()]
  await page.mouse.up()
  const each = (ms: number) => Math.round((ms / FRAMES) * 100) / 100
  const costs = COSTS.map((name) => [name, each(1000 * ((after.get(name) ?? 0) - (before.get(name) ?? 0)))])
  return { Wall: each(wall), ...Object.fromEntries(costs) }
}

const results: Record<number, Record<string, number>> = {}

test.describe.configure({ mode: "serial" })

for (const count of [50, 1000]) {
  test(`a card is dragged among ${count}`, async ({ page, workspace, canvas }) => {
    workspace.copyLab()
    workspace.write(
      "projects/diamond.yaml",
      `${grid(count - 1)}  alone: {type: lab.note, position: {x: 1120, y: 550}}\n`,
    )
    let states = 0
    page.on("websocket", (socket) =>
      socket.on("framereceived", ({ payload }) => (states += String(payload).split('"kind":"instance"').length - 1)),
    )
    await page.goto((await workspace.serve()).href)
    await canvas.button("Find an instance").click()
    await page.getByRole("combobox").fill("alone")
    await page.keyboard.press("Enter")
    await canvas.button("Close the inspector").click()
    const rendered = await cardsRenderedBy(page, async () => {
      workspace.run("update", "diamond", "alone", "--yes")
      await expect(canvas.card("alone")).toHaveAttribute("data-status", "created")
    })
    expect(rendered).toEqual(["alone"])

    states = 0
    const stop = keepOperating(page, "diamond")
    await expect.poll(() => states).toBeGreaterThan(count)
    states = 0
    results[count] = { ...(await drag(page, "alone")), States: states, Cards: await page.locator(".card").count() }
    await stop()
    console.table(results)
  })
}

test("a frame among 1,000 cards costs at most twice one among 50", () => {
  expect(results[1000].ThreadTime).toBeLessThanOrEqual(2 * results[50].ThreadTime)
})

test("100 frames and 100 notes do not double the cost of a drag among 1,000 cards", async ({
  page,
  workspace,
  canvas,
}) => {
  const hundred = (fields: string, top: number) =>
    Array.from({ length: 100 }, (_, n) => {
      const position = `{x: ${(n % 10) * 1280 - 20}, y: ${Math.floor(n / 10) * 660 + top}}`
      return `  a${n}: {${fields}, position: ${position}}\n`
    }).join("")
  const frames = hundred("text: Frame, size: {width: 1240, height: 620}", -20)
  const notes = hundred("text: Note, size: {width: 240, height: 48}", 150)
  workspace.copyLab()
  workspace.write("projects/diamond.yaml", grid(1000))
  await page.goto((await workspace.serve()).href)
  await canvas.button("Find an instance").click()
  await page.getByRole("combobox").fill("n122")
  await page.keyboard.press("Enter")
  await canvas.button("Close the inspector").click()
  await drag(page, "n122")
  const plain = await drag(page, "n122")
  workspace.write("projects/diamond.yaml", `${grid(1000)}frames:\n${frames}notes:\n${notes}`)
  await expect(page.locator('[data-id="frames:a11"]')).toBeVisible()
  const framed = await drag(page, "n122")
  console.table({ plain, framed, "a frame of 12 cards": await drag(page, "frames:a11", ".frame-title") })
  expect(framed.ThreadTime).toBeLessThanOrEqual(2 * plain.ThreadTime)
})

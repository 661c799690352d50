import { expect, test } from "./fixtures"

const CARDS = `version: 1
instances:
  slow: {type: lab.step, position: {x: 0, y: 0}}
  quick: {type: lab.step, position: {x: 0, y: 260}}
`

test("a quick operation runs beside a slow one, and a queued one is shown and cancelled", async ({
  page,
  workspace,
  canvas,
}) => {
  workspace.copyLab()
  workspace.write("projects/diamond.yaml", CARDS)
  workspace.write("faults/hold-slow", "")
  await page.goto((await workspace.serve()).href)
  const bars = page.getByRole("region", { name: "Operation" })
  async function launch(key: string, operation: "Update" | "Refresh") {
    await canvas.pick(key)
    await canvas.plan(operation)
    await canvas.button("Apply").click()
    await expect(page.getByRole("dialog")).toBeHidden()
  }
  await launch("slow", "Update")
  await expect(canvas.card("slow")).toHaveAttribute("data-status", "updating")
  await launch("quick", "Update")
  await expect(bars).toContainText([/Updating.*slow/, /Update succeeded.*quick/])
  await expect(canvas.card("quick")).toHaveAttribute("data-status", "created")

  await launch("slow", "Refresh")
  await expect(bars).toContainText(["Updating", "Refresh queued"])
  await page.reload()
  await expect(bars).toContainText(["Updating", "Refresh queued"])
  await canvas.expectAccessible()
  await page.screenshot({ path: test.info().outputPath("bars.png") })
  await bars.last().getByRole("button", { name: "Cancel" }).click()
  await expect(bars).toContainText(["Updating", "Refresh cancelled"])
  workspace.remove("faults/hold-slow")
  await expect(bars.first()).toContainText("Update succeeded")
})

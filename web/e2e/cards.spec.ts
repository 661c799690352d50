import { expect, test } from "./fixtures"

test.beforeEach(async ({ page, workspace, canvas }) => {
  workspace.copyLab()
  await page.goto((await workspace.serve()).href)
  await expect(canvas.card("top")).toBeVisible()
})

test("a composite opens to its children, live, and edits nothing", async ({ page, workspace, canvas }) => {
  const before = workspace.read("projects/diamond.yaml")
  const inside = page.getByRole("region", { name: "Inside right" })
  const hub = inside.locator('[data-key="right.hub"]')
  workspace.write("faults/hold-right.hub")
  await canvas.plan("Update")
  await canvas.apply("Updating")
  await expect(canvas.card("bottom")).toContainText(/Waits for.*right/)
  await canvas.button("Open right").press("Enter")
  await expect(hub).toContainText("Updating")
  await expect(inside.locator(".wire")).toHaveCount(2)
  workspace.remove("faults/hold-right.hub")
  await expect(inside.locator('.card[data-status="created"]')).toHaveCount(3)
  await hub.locator(".card-head").click()
  await expect(page.getByRole("complementary")).toContainText("right.hub")
  await page.keyboard.press("Delete")
  await page.getByRole("tab", { name: "Outputs" }).click()
  await expect(page.getByRole("tabpanel")).toContainText("right.hub:")
  await canvas.expectAccessible()
  await page.keyboard.press("Escape")
  await expect(inside).toBeHidden()
  await expect(page.locator('[data-id="right"]')).toBeFocused()
  await page.keyboard.press("o")
  await expect(hub).toBeVisible()
  await page.keyboard.press("Escape")
  await canvas.card("right").locator(".titles").first().dblclick()
  await canvas.button("Back to diamond").click()
  await expect(inside).toBeHidden()
  expect(workspace.read("projects/diamond.yaml")).toBe(before)
})

test("an orphan keeps its name and place, and is restored with its wires or forgotten", async ({
  page,
  workspace,
  canvas,
}) => {
  const wires = page.locator(".react-flow__edge")
  await canvas.pick("left")
  await canvas.enter("Name", "West")
  await expect.poll(() => workspace.read("projects/diamond.yaml")).toContain("West")
  workspace.run("update", "diamond", "--yes")
  const spot = await canvas.spot("left")
  await canvas.button("Remove from the blueprint").click()
  await expect(canvas.card("left")).toContainText("Orphaned")
  await page.reload()
  await expect(canvas.card("left")).toContainText("West")
  await expect.poll(() => canvas.spot("left")).toBe(spot)
  await expect(wires).toHaveCount(3)

  await canvas.pick("left")
  await canvas.expectAccessible()
  await canvas.button("Restore").click()
  await expect(wires).toHaveCount(5)
  await expect(canvas.card("left")).toContainText("Created")
  await expect(canvas.card("bottom")).toContainText("Created")
  await page.keyboard.press("Control+z")
  await expect(canvas.card("left")).toContainText("Orphaned")
  await canvas.pick("left")
  await canvas.button("Forget…").click()
  await canvas.button("Forget").click()
  await expect(canvas.card("left")).toBeHidden()
  expect(workspace.has("world/left")).toBe(true)
})

test("a new id takes the wires and the records along, also when it is changed twice", async ({
  page,
  workspace,
  canvas,
}) => {
  const file = () => workspace.read("projects/diamond.yaml")
  workspace.run("update", "diamond", "--yes")
  await canvas.pick("top")
  await canvas.enter("Id", "left")
  await expect(page.getByRole("alert")).toContainText("is taken")
  await canvas.expectAccessible()
  await canvas.enter("Id", "peak")
  await expect(canvas.card("peak")).toContainText("Outdated")
  await canvas.enter("Id", "summit")
  await expect.poll(file).toContain("summit:")
  expect(file()).toContain("movedFrom: top")
  await expect(page.locator(".react-flow__edge")).toHaveCount(5)
  await expect(page.locator('.card[data-orphan="true"]')).toHaveCount(0)
  const { steps } = JSON.parse(workspace.run("plan", "diamond", "--json"))
  expect(steps[0].key).toBe("summit")
  expect(steps[0].reasons).toContainEqual(expect.objectContaining({ kind: "moved", from: "top" }))
})

test("drift shows on the card, and field by field in the inspector", async ({ page, workspace, canvas }) => {
  workspace.run("update", "diamond", "--yes")
  workspace.write("world/left", "changed by hand\n")
  workspace.run("refresh", "diamond")
  await expect(canvas.card("left")).toContainText("Drifted")
  await canvas.pick("left")
  await page.getByRole("tab", { name: "Resources" }).click()
  await expect(page.getByRole("table", { name: "Drift" })).toContainText("changed by hand")
})

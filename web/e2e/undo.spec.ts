import { expect, test } from "./fixtures"

test.beforeEach(async ({ page, workspace, canvas }) => {
  workspace.copyLab()
  await page.goto((await workspace.serve()).href)
  await expect(canvas.card("top")).toBeVisible()
})

test("a delete and a move are undone and redone, but not from a field", { tag: "@main" }, async ({
  page,
  workspace,
  canvas,
}) => {
  const file = () => workspace.read("projects/diamond.yaml")
  workspace.run("update", "diamond", "--yes")
  await canvas.pick("top")
  await page.keyboard.press("Backspace")
  await expect.poll(file).not.toContain("hello")
  await canvas.button("Undo").click()
  await expect.poll(file).toContain("hello")
  await canvas.plan("Update")
  await expect(page.getByRole("dialog")).toContainText("Everything is up to date")
  await canvas.button("Back").click()
  await expect(page.locator(".react-flow__edge")).toHaveCount(5)
  await page.keyboard.press("Control+Shift+Z")
  await expect.poll(file).not.toContain("hello")
  await page.keyboard.press("Control+z")
  await expect.poll(file).toContain("hello")

  const spot = () => canvas.spot("left")
  const laidOut = await spot()
  await canvas.drag(canvas.card("left").locator(".card-head"), { x: 400, y: 750 })
  const moved = await spot()
  await page.keyboard.press("Control+z")
  await expect.poll(spot).toBe(laidOut)
  await page.keyboard.press("Control+y")
  await expect.poll(spot).toBe(moved)
  await canvas.pick("left")
  await canvas.field("Name").press("Control+z")
  expect(await spot()).toBe(moved)
})

test("an arg takes a card's output in place of its value, until that is undone", async ({
  page,
  workspace,
  canvas,
}) => {
  const file = () => workspace.read("projects/diamond.yaml")
  await canvas.pick("left")
  await canvas.enter("Text", "typed")
  await canvas.button("Take from a card: Text").click()
  const form = page.getByRole("form", { name: "Source of Text" })
  await expect(form.getByRole("option")).toHaveText(["top", "right", "token"])
  await form.getByLabel("Path in the output").fill("part")
  await canvas.expectAccessible()
  await canvas.button("Connect").click()
  await expect(page.getByText(/argsFrom.*part/)).toBeVisible()
  await canvas.button("Take from a card: Text").click()
  await canvas.button("Connect").click()
  await expect.poll(file).toContain("argsFrom")
  expect(file()).not.toContain("typed")
  await page.keyboard.press("Control+z")
  await expect.poll(file).toContain("typed")
  expect(file()).not.toContain("argsFrom")
})

test("a wire dragged to its own card is refused, and selects nothing", async ({ page, canvas }) => {
  await canvas.drag(canvas.port("left", "outputs:token"), canvas.port("left", "inputs:after"))
  await expect(page.getByRole("alert")).toContainText("would close a cycle")
  await expect(page.getByRole("complementary")).toBeHidden()
})

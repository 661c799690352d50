import { expect, test } from "./fixtures"

const FILE = "projects/diamond.yaml"

test.beforeEach(async ({ page, workspace, canvas }) => {
  workspace.copyLab()
  await page.goto((await workspace.serve()).href)
  await expect(canvas.card("top")).toBeVisible()
})

test("what is deployed follows an id that is undone after an update", async ({ page, workspace, canvas }) => {
  workspace.run("update", "diamond", "--yes")
  await canvas.pick("top")
  await canvas.enter("Id", "coin")
  await canvas.plan("Update")
  await canvas.apply("Update succeeded")
  await page.keyboard.press("Control+z")
  await expect.poll(() => workspace.read(FILE)).toContain("movedFrom: coin")
  await expect(canvas.card("top")).toBeVisible()
  await expect(canvas.card("coin")).toBeHidden()
})

test("undo spares a value changed elsewhere, and goes on to the edit before", async ({ page, workspace, canvas }) => {
  await canvas.pick("top")
  await canvas.enter("Name", "Summit")
  await canvas.enter("Text", "mine")
  await expect.poll(() => workspace.read(FILE)).toContain("mine")
  workspace.write(FILE, workspace.read(FILE).replace("mine", "theirs"))
  await expect(canvas.field("Text")).toHaveValue("theirs")
  await page.keyboard.press("Control+z")
  await expect(page.getByText("That edit was not undone")).toBeVisible()
  await page.keyboard.press("Control+z")
  await expect.poll(() => workspace.read(FILE)).not.toContain("Summit")
  expect(workspace.read(FILE)).toContain("theirs")
})

test("neither held keys nor a plan that has just been replaced apply", async ({ page, workspace, canvas }) => {
  let launches = 0
  page.on("request", (sent) => sent.method() === "POST" && sent.url().endsWith("/operations") && launches++)
  await canvas.plan("Update")
  await expect(canvas.button("Apply")).toBeEnabled()
  await canvas.button("Apply").dispatchEvent("keydown", { key: "Enter", ctrlKey: true, repeat: true })
  // Presses the keys in the very frame that shows the new plan.
  const pressed = page.waitForFunction(
    () =>
      document.body.textContent.includes("This is the new plan") && [
        document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", ctrlKey: true })),
      ],
  )
  workspace.write(FILE, workspace.read(FILE).replace("hello", "goodbye"))
  await pressed
  await expect(canvas.button("Apply")).toBeEnabled()
  expect(launches).toBe(0)
  await page.keyboard.press("Control+Enter")
  await canvas.expectOperation("Update succeeded")
})

test("an edit made while the server is away is saved when it is back", async ({ page, workspace, canvas }) => {
  await canvas.pick("top")
  await workspace.stop()
  await expect(page.getByText("Connection lost")).toBeVisible()
  await canvas.enter("Text", "patient")
  await workspace.serve(new URL(page.url()).host)
  await expect.poll(() => workspace.read(FILE)).toContain("patient")
})

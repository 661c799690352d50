import { expect, test } from "./fixtures"

test("a project is drawn, deployed, edited, updated and destroyed by keyboard alone", { tag: "@main" }, async ({
  page,
  workspace,
  canvas,
}) => {
  workspace.copyLab()
  workspace.write("projects/diamond.yaml", "version: 1\ninstances: {}\n")
  const file = () => workspace.read("projects/diamond.yaml")
  const { keyboard } = page
  const expectFocusOn = (id: string) => expect(page.locator(`[data-id="${id}"]`)).toBeFocused()
  async function choose(words: string) {
    await expect(page.getByRole("combobox", { expanded: true })).toBeFocused()
    await keyboard.type(words)
    await keyboard.press("Enter")
  }
  async function operate(key: string, outcome: string) {
    await keyboard.press(key)
    await expect(canvas.button("Apply")).toBeEnabled()
    await keyboard.press("Control+Enter")
    await expect(canvas.button("Apply")).toBeHidden()
    await canvas.expectOperation(outcome)
  }
  await page.goto((await workspace.serve()).href)
  await expect(page.getByText("This project is empty")).toBeVisible()

  await keyboard.press("Control+k")
  await choose("lab.step")
  await expectFocusOn("step")
  await keyboard.press("w")
  await choose("to a new")
  await choose("lab.note")
  await expectFocusOn("note")
  await expect.poll(file).toContain("step.token")
  await keyboard.press("w")
  await canvas.expectAccessible()
  await choose("unwire")
  await expect.poll(file).not.toContain("step.token")
  await keyboard.press("w")
  await choose("from step.token")
  await expect.poll(file).toContain("step.token")
  await keyboard.press("Escape")
  await operate("u", "Update succeeded")
  expect(workspace.read("out/note.txt")).toContain("after step:")

  await keyboard.press("ArrowRight")
  await expectFocusOn("step")
  await keyboard.press("Enter")
  await expect(page.getByRole("tab", { name: "Settings" })).toBeFocused()
  const inText = () => canvas.field("Text").evaluate((field) => field === document.activeElement)
  for (let stops = 0; stops < 12 && !(await inText()); stops++) await keyboard.press("Tab")
  await keyboard.type("kept")
  await keyboard.press("Enter")
  await keyboard.type(", and taken back")
  await keyboard.press("Escape")
  await expect(canvas.field("Text")).toHaveValue("kept")
  await keyboard.press("Escape")
  await expectFocusOn("step")
  await expect(canvas.card("step")).toContainText("Outdated")
  await keyboard.press("Escape")
  await operate("u", "Update succeeded")
  await expect.poll(() => workspace.read("out/note.txt")).toMatch(/after step:kept$/)

  await expect.poll(canvas.statuses).toEqual(["created"])
  await keyboard.press("h")
  await expect(page.getByRole("dialog")).toContainText("Update")
  await keyboard.press("Escape")
  await expect(page.getByRole("dialog")).toBeHidden()
  await operate("Shift+D", "Destroy succeeded")
  expect(workspace.has("out/note.txt")).toBe(false)
})

test("arrow keys add no dependency, and Backspace after one is removed leaves the card", async ({
  page,
  workspace,
  canvas,
}) => {
  const blueprint = `version: 1\ninstances:\n${["a", "b", "c"].map((id) => `  ${id}:\n    type: lab.step\n`).join("")}`
  const file = () => workspace.read("projects/diamond.yaml")
  workspace.copyLab()
  workspace.write("projects/diamond.yaml", blueprint)
  await page.goto((await workspace.serve()).href)
  await canvas.pick("a")
  await canvas.button("Add a card that must come first").press("ArrowDown")
  await expect(page.getByRole("menuitem", { name: "b" })).toBeFocused()
  await page.keyboard.press("ArrowDown")
  await expect(page.getByRole("menuitem", { name: "c" })).toBeFocused()
  await page.keyboard.press("Enter")
  await expect.poll(file).toContain("dependsOn")
  await expect(page.getByRole("button", { name: /^Stop depending on/ })).toHaveCount(1)
  await canvas.button("Stop depending on c").press("Enter")
  await page.keyboard.press("Backspace")
  await expect.poll(file).toBe(blueprint)
  await expect(canvas.card("a")).toBeVisible()
})

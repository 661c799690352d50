import { expect, test } from "./fixtures"

const MODULE = `version: 1
components:
  forms.map:
    args:
      text: {type: string, default: ""}
      labels: {type: object, additionalProperties: {type: string}}
`
const BLUEPRINT = "version: 1\ninstances:\n  one: {type: forms.map, args: {labels: {a: first, b: second}}}\n"

test("two tabs keep edits to different fields, and show a clash on one", async ({
  page,
  context,
  workspace,
  canvas,
}) => {
  workspace.write("library/forms/module.yaml", MODULE)
  workspace.write("projects/shared.yaml", BLUEPRINT)
  const file = () => workspace.read("projects/shared.yaml")
  const { href } = await workspace.serve()
  await page.goto(href)
  await canvas.pick("one")
  const other = await context.newPage()
  await other.goto(href)
  await other.locator(".card-head").click()
  const there = (label: string) => other.getByRole("complementary").getByLabel(label, { exact: true })
  async function enterThere(label: string, text: string) {
    await there(label).fill(text)
    await there(label).press("Enter")
  }

  await canvas.field("a").fill("typed here")
  await enterThere("b", "typed there")
  await expect(canvas.field("b")).toHaveValue("typed there")
  await expect(canvas.field("a")).toHaveValue("typed here")
  await expect(canvas.field("a")).toBeFocused()
  await canvas.field("a").press("Enter")
  await expect.poll(file).toMatch(/typed here.*typed there/s)
  await expect(there("a")).toHaveValue("typed here")
  await expect(page.getByRole("alert")).toBeHidden()

  await canvas.field("Text").fill("left")
  await enterThere("Text", "right")
  await expect(page.getByRole("alert")).toContainText(/Yours.*left.*Theirs.*right/)
  await canvas.expectAccessible()
  await canvas.field("Text").blur()
  await canvas.button("Take theirs").click()
  await expect(canvas.field("Text")).toHaveValue("right")

  await canvas.field("Text").fill("mine")
  await enterThere("Text", "theirs")
  await canvas.button("Keep mine").click()
  await expect(other.getByRole("alert")).toContainText(/Yours.*theirs.*Theirs.*mine/)
  await other.getByRole("button", { name: "Take theirs" }).click()
  await expect(other.getByRole("alert")).toBeHidden()
  expect(file()).toContain("mine")

  await canvas.field("Name").fill("Half typed")
  workspace.write("projects/shared.yaml", file().replace("typed there", "from an editor"))
  await expect(canvas.field("b")).toHaveValue("from an editor")
  await expect(canvas.field("Name")).toHaveValue("Half typed")
})

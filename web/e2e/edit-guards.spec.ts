import { expect, test } from "./fixtures"

const MODULE = `version: 1
entities:
  safe.thing: {title: Thing}
components:
  safe.box:
    args:
      hosts: {type: array, items: {type: string}, default: []}
      port: {type: integer, default: 1}
    secrets: {key: {optional: true}}
    outputs:
      thing: {entity: safe.thing, value: {key: "\${{ secrets.key }}"}}
  safe.pair:
    instances:
      inner: {type: safe.box}
`
const FILE = "projects/safe.yaml"
const BLUEPRINT = `version: 1
instances:
  box: {type: safe.box, args: {hosts: [a, b, c]}, position: {x: 0, y: 0}}
  pair: {type: safe.pair, position: {x: 0, y: 300}}
`

test.beforeEach(async ({ page, workspace, canvas }) => {
  workspace.write("library/safe/module.yaml", MODULE)
  workspace.write(FILE, BLUEPRINT)
  await page.goto((await workspace.serve()).href)
  await expect(canvas.card("pair.inner")).toBeVisible()
})

test("a child's secret keeps its pasted lines, and is removed only when confirmed", { tag: "@main" }, async ({
  page,
  workspace,
  canvas,
}) => {
  await canvas.card("pair.inner").click()
  await page.evaluate(() => navigator.clipboard.writeText("one\ntwo"))
  await canvas.field("Key").press("Control+v")
  await expect(canvas.field("Key")).toHaveValue("one\ntwo")
  await page.keyboard.type("!")
  await canvas.button("Save").dblclick()
  await expect(canvas.field("Key")).toHaveAttribute("placeholder", /^Set/)
  await canvas.button("Remove Key").click()
  await canvas.button("Keep it").click()
  workspace.run("update", "safe", "--yes")
  const { thing } = JSON.parse(workspace.run("outputs", "safe", "pair.inner", "--json", "--show-secrets"))
  expect(thing.key).toBe("one\ntwo!")
  await canvas.button("Remove Key").click()
  await canvas.button("Remove").click()
  await expect(canvas.field("Key")).toHaveAttribute("placeholder", "Not set")
})

test("keys edit nothing from the inspector, nor the composite of a selected child", async ({
  page,
  workspace,
  canvas,
}) => {
  await canvas.card("pair.inner").click()
  for (const key of ["Delete", "Control+x", "Control+d", "Alt+ArrowDown"]) await page.keyboard.press(key)
  await expect(page.getByRole("toolbar", { name: "Selection" })).toBeHidden()
  await canvas.pick("box")
  for (const key of ["Delete", "Control+x", "Control+d", "l"]) await canvas.field("Protect").press(key)
  // Edits are written in order, so any that a key made is in the file before this one.
  await canvas.enter("Hosts 1", "z")
  await expect.poll(() => workspace.read(FILE)).toBe(BLUEPRINT.replace("[a,", "[z,"))
})

test("typing in a field that goes away is handed back, and overwrites nothing", async ({ page, workspace, canvas }) => {
  await canvas.pick("box")
  await canvas.field("Hosts 3").fill("mine")
  workspace.write(FILE, BLUEPRINT.replace("[a, ", "["))
  await expect(page.getByText("“mine” was not saved")).toBeVisible()
  await expect(canvas.field("Hosts 1")).toHaveValue("b")
  await canvas.field("Port").fill("eighty")
  await canvas.button("Close the inspector").click()
  await expect(page.getByText(/“eighty” was not saved.*not a number/)).toBeVisible()
  expect(workspace.read(FILE)).toContain("[b, c]")
})

test("a plan marks the cards inside a composite, and Escape closes the plan first", async ({ page, canvas }) => {
  const inside = page.getByRole("region", { name: "Inside pair" })
  await canvas.button("Open pair").click()
  await canvas.plan("Update")
  await expect(inside.locator('[data-plan="pair.inner"]')).toHaveText("Create")
  await expect(page.getByRole("dialog")).toBeFocused()
  await page.keyboard.press("Escape")
  await expect(page.getByRole("dialog")).toBeHidden()
  await expect(inside).toBeVisible()
})

test("a protected card bears a mark, and from far out a card is its icon and status", async ({ page, canvas }) => {
  const far = canvas.card("box").locator(".card-zoomed-out")
  await canvas.pick("box")
  await canvas.field("Protect").check()
  await expect(canvas.card("box").getByTitle("Protected")).toBeVisible()
  await expect(far).toBeHidden()
  for (let steps = 0; steps < 8; steps++) await page.keyboard.press("-")
  await expect(far).toBeVisible()
  await expect(far).toHaveAttribute("data-label", "Not created")
})

test("Shift and a drag select cards, and Alt and an arrow move them", { tag: "@main" }, async ({
  page,
  workspace,
  canvas,
}) => {
  const [first, last] = [await canvas.card("box").boundingBox(), await canvas.card("pair").boundingBox()]
  if (!first || !last) throw new Error("the cards are not drawn")
  await page.keyboard.down("Shift")
  await page.mouse.move(first.x - 30, first.y - 10)
  await page.mouse.down()
  await page.mouse.move(last.x + last.width + 30, last.y + last.height + 10, { steps: 6 })
  await page.mouse.up()
  await page.keyboard.up("Shift")
  await expect(page.getByRole("toolbar", { name: "Selection" })).toContainText("2 selected")
  await page.keyboard.press("Alt+ArrowRight")
  await expect.poll(() => workspace.read(FILE)).toBe(BLUEPRINT.replaceAll("x: 0", "x: 24"))
})

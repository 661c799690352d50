import { parse } from "yaml"
import { expect, test } from "./fixtures"
import type { Workspace } from "./workspace"

const FILE = "projects/p.yaml"
// The wire from `one` to `three` runs through the head of `loose`.
const BLUEPRINT = `version: 1
instances:
  one: {type: lab.step, position: {x: 0, y: 0}}
  two: {type: lab.step, inputs: {after: [one.token]}, position: {x: 350, y: 300}}
  three: {type: lab.step, inputs: {after: [one.token, two.token]}, position: {x: 700, y: 0}}
  loose: {type: lab.step, position: {x: 350, y: 40}}
`

const saved = (workspace: Workspace) => parse(workspace.read(FILE)).instances

test.beforeEach(async ({ page, context, workspace, canvas }) => {
  workspace.copyLab()
  workspace.write(FILE, BLUEPRINT)
  workspace.run("update", "p", "--yes")
  await context.grantPermissions(["clipboard-read", "clipboard-write"])
  const link = await workspace.serve()
  await page.goto(link.href)
  await expect(canvas.account()).toBeVisible()
  await page.goto(`${link.origin}/projects/p`)
})

test("a card that was renamed and removed is restored in its place after a reload", async ({
  page,
  workspace,
  canvas,
}) => {
  await canvas.pick("two")
  await canvas.enter("Id", "middle")
  await canvas.drag(canvas.card("middle").locator(".card-head"), { x: 400, y: 750 })
  await expect.poll(() => saved(workspace).middle?.position.y).toBeGreaterThan(300)
  const [before, spot] = [saved(workspace), await canvas.spot("middle")]
  await canvas.button("Remove from the blueprint").click()
  await expect(canvas.card("two")).toContainText("Orphaned")
  await page.reload()
  await expect.poll(() => canvas.spot("two")).toBe(spot)
  await canvas.pick("two")
  await canvas.button("Restore").click()
  await expect.poll(() => saved(workspace)).toEqual(before)
})

test("a cut is pasted with its wires after a neighbour has taken one of its ids", async ({
  page,
  workspace,
  canvas,
}) => {
  await canvas.pick("two")
  await canvas.enter("Id", "middle")
  await canvas.button("Close the inspector").click()
  await canvas.pick("three")
  await canvas
    .card("middle")
    .locator(".card-head")
    .click({ modifiers: ["Shift"] })
  await page.keyboard.press("Control+x")
  await expect(canvas.card("three")).toContainText("Orphaned")
  await canvas.pick("one")
  await canvas.enter("Id", "middle")
  await page.keyboard.press("Control+v")
  await expect
    .poll(() => saved(workspace))
    .toMatchObject({
      "middle-2": { movedFrom: "two", inputs: { after: ["middle.token"] } },
      three: { inputs: { after: ["middle.token", "middle-2.token"] } },
    })
  await expect(page.getByRole("toolbar", { name: "Selection" })).toContainText("2 selected")
  await expect(page.getByText("Orphaned")).toHaveCount(0)
})

test("a card takes a click where a lit wire crosses it", async ({ page, canvas }) => {
  await canvas.pick("one")
  const wire = page.getByRole("group", { name: "Wire from one to three" }).locator(".wire-highlight")
  const middle = await wire.evaluate((path: SVGPathElement) => {
    const { x, y } = path.getPointAtLength(path.getTotalLength() / 2).matrixTransform(path.getScreenCTM() ?? undefined)
    return { x, y }
  })
  await page.mouse.click(middle.x, middle.y)
  await expect(canvas.field("Id")).toHaveValue("loose")
})

import { expect, test } from "./fixtures"

const FILES = `version: 1
instances:
  moved: {type: fs.file, position: {x: 0, y: 0}, args: {path: old.txt, content: same}}
  edited: {type: fs.file, position: {x: 360, y: 0}, args: {path: edited.txt, content: "one\\ntwo\\nthree\\n"}}
  calm: {type: fs.file, position: {x: 0, y: 320}, args: {path: calm.txt, content: calm}}
  gone: {type: fs.file, position: {x: 360, y: 320}, args: {path: gone.txt, content: gone}}
`

test("a project is drawn, deployed, edited, planned, updated and destroyed", async ({ page, workspace, canvas }) => {
  workspace.copyLab()
  workspace.write("projects/diamond.yaml", "version: 1\ninstances: {}\n")
  const mark = (id: string) => page.locator(`[data-plan="${id}"]`)
  await page.goto((await workspace.serve()).href)
  await canvas.add("lab.step")
  await canvas.enter("Text", "before")
  await canvas.drag(canvas.card("step").locator(".card-head"), { x: 250, y: 250 })
  await canvas.add("lab.note")
  await canvas.drag(canvas.port("step", "outputs:token"), canvas.port("note", "inputs:after"))
  await canvas.button("Close the inspector").click()
  await canvas.plan("Update")
  await expect(mark("note")).toContainText("Create")
  await canvas.apply("Update succeeded")
  await expect(mark("note")).toBeHidden()

  await canvas.pick("step")
  await canvas.enter("Text", "after")
  await canvas.plan("Update")
  await expect(mark("step").locator("del").first()).toHaveText("before")
  await expect(mark("step").locator("ins").first()).toHaveText("after")
  await expect(mark("note")).toBeHidden()
  await page.getByLabel("With dependents").check()
  await expect(mark("note")).toContainText("(not known yet)")
  await canvas.apply("2 changed")
  expect(workspace.read("out/note.txt")).toContain("step:after")

  await canvas.plan("Recreate")
  await expect(mark("step")).toContainText("DestroyCreate")
  await page.keyboard.press("Escape")
  await canvas.plan("Destroy")
  await expect(page.getByRole("region", { name: "Deletes" })).toContainText("Deletes · 2")
  await canvas.apply("Destroy succeeded")
  expect([workspace.has("world/step"), workspace.has("out/note.txt")]).toEqual([false, false])
})

test("a plan sets apart what it deletes, replaces and adopts", { tag: "@main" }, async ({
  page,
  workspace,
  canvas,
}) => {
  workspace.write("projects/files.yaml", FILES)
  workspace.run("update", "files", "--yes")
  workspace.write("theirs.txt", "theirs")
  const next = FILES.replace("old.txt", "new.txt").replace("two", "<b>2</b>")
  workspace.write("projects/files.yaml", next.replaceAll("gone", "theirs").replace("x: 360, y: 320", "x: 720, y: 0"))
  await page.goto((await workspace.serve()).href)
  await canvas.plan("Update")
  await page.getByLabel("Prune orphans").check()
  const plan = page.getByRole("dialog")
  await expect(plan.getByRole("heading", { level: 3 })).toHaveText([/Deletes/, /Replacements/, /Adoptions/, /Changes/])
  await expect(plan.getByRole("region", { name: "Changes" }).locator(".diff > *")).toHaveText([
    "one",
    "- two",
    "+ <b>2</b>",
    "three",
  ])
  await expect(page.locator('[data-plan="moved"]')).toContainText("Replace")
  await expect(canvas.card("calm")).toHaveCSS("filter", "grayscale(1)")
  await canvas.expectAccessible()

  await page.mouse.move(500, 780)
  await page.mouse.down()
  await page.mouse.move(20, 100)
  await page.mouse.up()
  await plan.locator("summary", { hasText: "moved" }).click()
  await expect(canvas.card("moved")).toBeInViewport({ ratio: 0.99 })

  await page.getByLabel("No deletes").check()
  await expect(plan.getByRole("alert")).toBeVisible()
  await expect(canvas.button("Apply")).toBeDisabled()
  await page.getByLabel("No deletes").uncheck()
  await page.getByLabel("Adopt", { exact: true }).check()
  await expect(canvas.button("Apply")).toBeEnabled()
  await page.keyboard.press("Control+Enter")
  await canvas.expectOperation("Update succeeded")
  expect(["old.txt", "gone.txt", "new.txt"].map(workspace.has)).toEqual([false, false, true])
})

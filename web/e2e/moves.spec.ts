import { expect, test } from "./fixtures"

const BLUEPRINT = `version: 1
instances:
  # The database.
  db: {type: lab.step, position: {x: 0, y: 0}}
  app: {type: lab.step, position: {x: 400, y: 0}, inputs: {after: [db.token]}}
`

test("a card is moved to a new project after a review, and a project is renamed", async ({
  page,
  workspace,
  canvas,
}) => {
  workspace.copyLab()
  workspace.remove("projects/diamond.yaml")
  workspace.write("projects/shop.yaml", BLUEPRINT)
  workspace.run("update", "shop", "--yes")
  await page.goto((await workspace.serve()).href)
  const dialog = page.getByRole("dialog")

  await canvas.pick("db")
  await canvas.button("Move to project…").click()
  await dialog.getByLabel("Project").fill("shop")
  await canvas.button("Review").click()
  await expect(dialog.getByRole("alert")).toContainText("already")
  await dialog.getByLabel("Project").fill("data")
  await canvas.button("Review").click()
  await expect(dialog).toContainText("data/db.token is shared with shop")
  expect(workspace.has("projects/data.yaml")).toBe(false)
  await canvas.expectAccessible()
  await canvas.button("Move").click()
  await expect(dialog).toBeHidden()
  await expect(canvas.card("db")).toBeHidden()
  expect(workspace.read("projects/data.yaml")).toContain("# The database.")

  await page.getByRole("button", { name: /^Project:/ }).click()
  await page.getByRole("menuitem", { name: "Rename project…" }).click()
  await dialog.getByLabel("New name").fill("store")
  await canvas.button("Review").click()
  await expect(dialog).toContainText("The project data follows.")
  await canvas.button("Rename project").click()
  await expect(page).toHaveURL(/\/projects\/store$/)
  await expect(canvas.card("app")).toHaveAttribute("data-status", "created")
  expect(workspace.read("projects/data.yaml")).toContain("store")
  expect(workspace.read("trace.log")).toBe("create db\ncreate app\n")
})

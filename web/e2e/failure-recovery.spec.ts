import { expect, test } from "./fixtures"

test("a server killed in mid-operation leaves it interrupted, and Retry ends it", async ({
  page,
  workspace,
  canvas,
}) => {
  workspace.copyLab()
  workspace.write("faults/hold-top")
  const link = await workspace.serve()
  await page.goto(link.href)
  await canvas.plan("Update")
  await expect(page.locator('[data-plan="right"]')).toContainText("Create 3")
  await canvas.apply("Updating")
  await expect.poll(() => workspace.has("world/top")).toBe(true)
  await canvas.expectAccessible()
  await workspace.stop()
  await expect(page.getByText("Connection lost")).toBeVisible()
  workspace.remove("faults/hold-top")
  await workspace.serve(link.host)
  await canvas.expectOperation("Update interrupted")
  await expect(page.getByText("Connection lost")).toBeHidden()
  await canvas.button("Retry").click()
  await canvas.apply("Update succeeded")
  await expect.poll(canvas.statuses).toEqual(["created"])
  expect(workspace.read("trace.log").match(/create top/g)).toHaveLength(1)
})

test("a failure is in the history, and can be retried after a reload", { tag: "@main" }, async ({
  page,
  workspace,
  canvas,
}) => {
  workspace.copyLab()
  workspace.write("faults/create-left")
  await page.goto((await workspace.serve()).href)
  await canvas.plan("Update")
  await canvas.apply("Update failed")
  await canvas.expectAccessible()
  await canvas.button("History").click()
  const unit = (key: string) => page.getByRole("listitem").filter({ has: page.getByTitle(`Show the log of ${key}`) })
  await expect(unit("top")).toContainText(/Changed\d/)
  await expect(unit("bottom")).toContainText("Blocked")
  await expect(unit("left")).toContainText("Failed")
  await canvas.expectAccessible()
  await unit("left").getByRole("button").click()
  await expect(page.getByRole("log")).toContainText("told to fail")
  await expect(page.getByRole("log")).not.toContainText("top:hello")

  workspace.remove("faults/create-left")
  await page.reload()
  await canvas.button("Retry").click()
  await canvas.apply("Update succeeded")
})

test("an object that is not ours is adopted from the failure", async ({ page, workspace, canvas }) => {
  workspace.write("projects/p.yaml", "version: 1\ninstances:\n  it: {type: fs.file, args: {path: it, content: ours}}\n")
  workspace.write("it", "theirs")
  await page.goto((await workspace.serve()).href)
  await canvas.plan("Update")
  await canvas.button("Apply").click()
  await canvas.button("No").click()
  await canvas.expectOperation("Update failed")
  expect(workspace.read("it")).toBe("theirs")
  await canvas.button("Adopt…").click()
  await canvas.apply("Update succeeded")
  expect(workspace.read("it")).toBe("ours")
})

test("a project is deleted once nothing is deployed, and other tabs say so", async ({ page, workspace, canvas }) => {
  workspace.copyLab()
  workspace.run("update", "diamond", "top", "--yes")
  await page.goto((await workspace.serve()).href)
  await expect(canvas.card("top")).toBeVisible()
  const other = await page.context().newPage()
  await other.goto(page.url())
  await expect(other.getByText("1 created")).toBeVisible()
  await canvas.button("Project: diamond").click()
  await page.getByRole("menuitem", { name: "Delete this project" }).click()
  await canvas.button("Delete project").click()
  await expect(page.getByRole("alert")).toContainText("still has top deployed")
  workspace.run("destroy", "diamond", "--all", "--yes")
  await canvas.button("Delete project").click()
  await expect(page).not.toHaveURL(/diamond/)
  expect(workspace.has("projects/diamond.yaml")).toBe(false)
  await expect(other.getByText("The project diamond was deleted")).toBeVisible()
})

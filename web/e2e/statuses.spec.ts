import { expect, test } from "./fixtures"

const FILE = "projects/diamond.yaml"

test.beforeEach(({ workspace }) => workspace.copyLab())

test("drift and destroys read as such, on a composite and in the history", async ({ page, workspace, canvas }) => {
  workspace.run("update", "diamond", "--yes")
  workspace.write("world/right.hub", "changed by hand\n")
  workspace.run("refresh", "diamond")
  workspace.run("destroy", "diamond", "note", "--yes")
  await page.goto((await workspace.serve()).href)
  await expect(canvas.card("right").locator(".card-foot")).toContainText("Drifted")
  await canvas.button("History").click()
  const status = (label: string) => page.getByRole("list", { name: "Units" }).getByText(label, { exact: true })
  await expect(status("Destroyed")).toHaveAttribute("data-tone", "idle")
  const refresh = page.getByRole("navigation").getByText("Refresh found drift")
  await expect(refresh).toHaveAttribute("data-tone", "warn")
  await refresh.click()
  await expect(status("Drifted")).toHaveAttribute("data-tone", "warn")
})

test("a composite whose child is blocked reads Blocked", async ({ page, workspace, another: edge, canvas }) => {
  workspace.write(FILE, "version: 1\ninstances:\n  fan: {type: lab.fan, runner: edge, args: {names: []}}\n")
  const link = await workspace.serve()
  edge.write("faults/hold-fan.hub")
  edge.dialIn(link, workspace.token("edge", "--runner", "edge"))
  await page.goto(link.href)
  await canvas.pick("fan")
  await expect(page.getByText("Connected", { exact: true })).toBeVisible()
  await canvas.plan("Update")
  await canvas.apply("Updating")
  await expect.poll(() => edge.has("world/fan.hub")).toBe(true)
  await edge.stop()
  await canvas.button("Cancel").click()
  await expect(canvas.card("fan").locator(".card-foot")).toContainText("Blocked")
})

test("a new project is refused a name that is taken, also since the page loaded", async ({
  page,
  workspace,
  canvas,
}) => {
  await page.goto((await workspace.serve()).href)
  await canvas.button("Project: diamond").click()
  await page.getByRole("menuitem", { name: "New project" }).click()
  workspace.write("projects/taken.yaml", "version: 1\ninstances: {}\n")
  await page.getByLabel("Project name").fill("taken")
  await page.keyboard.press("Enter")
  await expect(page.getByRole("alert")).toContainText("There already is a project named “taken”")
  await expect(page).toHaveURL(/diamond$/)
  await page.getByLabel("Project name").fill("free")
  await canvas.button("Create").click()
  await expect(page).toHaveURL(/free$/)
})

test("a quiet server is asked for a sign of life, and a frozen one is reported", async ({
  page,
  workspace,
  canvas,
}) => {
  const received: unknown[] = []
  page.on("websocket", (socket) => socket.on("framereceived", ({ payload }) => received.push(payload)))
  await page.goto((await workspace.serve()).href)
  await expect.poll(() => received).toContain("pong")
  await expect(page.getByText("Connection lost")).toBeHidden()
  workspace.freeze()
  await expect(page.getByText("Connection lost")).toBeVisible({ timeout: 60_000 })
  workspace.write(FILE, workspace.read(FILE).replace("hello", "goodbye"))
  workspace.thaw()
  await expect(canvas.card("top")).toContainText("goodbye")
  await expect(page.getByText("Connection lost")).toBeHidden()
})

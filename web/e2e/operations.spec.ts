import { expect, test } from "./fixtures"

test("a newcomer opens the link, presses Update, and every card turns live", { tag: "@main" }, async ({
  page,
  workspace,
  canvas,
}) => {
  workspace.run("init")
  await page.goto((await workspace.serve()).href)
  await expect.poll(canvas.statuses).toEqual(["not_created"])
  await expect(page.locator(".wire").first()).toBeAttached()

  await canvas.plan("Update")
  await expect(page.getByRole("dialog")).toContainText("to create")
  await canvas.expectAccessible()
  await canvas.apply("Update succeeded")
  await expect.poll(canvas.statuses).toEqual(["created"])
  await canvas.pick("site")
  await page.getByRole("tab", { name: "Resources" }).click()
  await page.locator("summary", { hasText: "tls.certificate" }).click()
  await expect(page.getByRole("tabpanel")).toContainText("BEGIN CERTIFICATE")
  await expect(page.getByRole("tabpanel")).not.toContainText("PRIVATE KEY")
  await canvas.expectAccessible()

  await canvas.button("Close the inspector").click()
  await canvas.plan("Update")
  await expect(page.getByRole("dialog")).toContainText("Everything is up to date")
})

test.describe("in the lab", () => {
  let link: URL
  test.beforeEach(async ({ page, workspace, canvas }) => {
    workspace.copyLab()
    link = await workspace.serve()
    await page.goto(link.href)
    await expect(canvas.card("top")).toBeVisible()
  })

  test("refresh finds drift, and recreate and destroy take what stands on top", async ({ workspace, canvas }) => {
    await canvas.plan("Update")
    await canvas.apply("Update succeeded")
    workspace.write("world/left", "changed by hand\n")
    await canvas.plan("Refresh")
    await canvas.apply("Refresh found drift")
    await canvas.expectOperation("1 drifted")
    await expect(canvas.card("left")).toContainText("Drifted")

    workspace.write("trace.log")
    await canvas.pick("left")
    await canvas.plan("Recreate")
    await canvas.apply("Recreate succeeded")
    expect(workspace.read("trace.log")).toBe("delete bottom\ndelete left\ncreate left\ncreate bottom\n")

    await canvas.button("Close the inspector").click()
    await canvas.plan("Destroy")
    await canvas.apply("Destroy succeeded")
    await expect.poll(canvas.statuses).toEqual(["not_created"])
    expect(workspace.has("world/top")).toBe(false)
  })

  test("a plan that went stale runs nothing, and gives way to the new one", async ({ page, workspace, canvas }) => {
    await canvas.plan("Update")
    await expect(canvas.button("Apply")).toBeEnabled()
    workspace.write("projects/diamond.yaml", workspace.read("projects/diamond.yaml").replace("hello", "goodbye"))
    await expect(canvas.card("top")).toContainText("goodbye")
    await expect(page.getByRole("dialog")).toContainText("This is the new plan")
    expect(workspace.has("trace.log")).toBe(false)
    await canvas.apply("Update succeeded")
    expect(workspace.read("world/top")).toContain("goodbye")
  })

  test("cancel lets the running unit finish, and starts no other", async ({ page, workspace, canvas }) => {
    workspace.write("faults/hold-top")
    await canvas.plan("Update")
    await canvas.apply("Updating")
    await expect.poll(() => workspace.has("world/top")).toBe(true)
    await expect(canvas.card("top")).toContainText("Updating")
    await expect(canvas.card("left")).toContainText("Queued")
    await canvas.button("Cancel").dblclick({ delay: 100 })
    await expect(canvas.button("Stop now")).toBeEnabled()
    await canvas.expectOperation("Cancelling the update")
    await page.reload()
    await canvas.expectOperation("Cancelling the update")
    await expect(canvas.button("Stop now")).toBeVisible()
    workspace.remove("faults/hold-top")
    await canvas.expectOperation("Update cancelled")
    await expect(canvas.card("top")).toHaveAttribute("data-status", "created")
    expect(workspace.read("trace.log")).toBe("create top\n")
  })

  test("a child's failure shows with its log, and a second update mends it", async ({ page, workspace, canvas }) => {
    workspace.write("faults/create-right.hub")
    await canvas.plan("Update")
    await canvas.apply("Update failed")
    await expect(canvas.card("right.hub")).toHaveAccessibleName("right.hub: Failed")
    await canvas.card("right.hub").click()
    await page.getByRole("tab", { name: "Logs" }).click()
    await expect(page.getByRole("log")).toContainText("told to fail")
    await canvas.expectAccessible()

    workspace.remove("faults/create-right.hub")
    await canvas.plan("Update")
    await canvas.apply("Update succeeded")
    await page.getByRole("tab", { name: "Outputs" }).click()
    await expect(page.getByRole("tabpanel")).toContainText("right.hub:")
  })

  test("a deleted card stays as an orphan until it is destroyed", { tag: "@main" }, async ({
    page,
    workspace,
    canvas,
  }) => {
    await canvas.plan("Update")
    await canvas.apply("Update succeeded")
    await canvas.pick("note")
    const spot = await canvas.spot("note")
    await page.keyboard.press("Delete")
    await expect(canvas.card("note")).toContainText("Orphaned")
    expect(await canvas.spot("note")).toBe(spot)
    expect(workspace.has("out/note.txt")).toBe(true)
    await canvas.pick("note")
    await canvas.button("Destroy…").click()
    await canvas.apply("Destroy succeeded")
    await expect(canvas.card("note")).toBeHidden()
    expect(workspace.has("out/note.txt")).toBe(false)
  })

  test("an orphan that failed says that it is both", async ({ page, workspace, canvas }) => {
    await canvas.plan("Update")
    await canvas.apply("Update succeeded")
    workspace.write("faults/update-top")
    workspace.write("projects/diamond.yaml", workspace.read("projects/diamond.yaml").replace("hello", "goodbye"))
    await expect(canvas.card("top")).toContainText("goodbye")
    await canvas.plan("Update")
    await canvas.apply("Update failed")
    await canvas.pick("top")
    await page.keyboard.press("Delete")
    await expect(canvas.card("top")).toContainText("Orphaned, failed")
    await expect(page.getByText("1 orphaned, failed")).toBeVisible()
  })

  test("a refused plan gives its reason once", async ({ page, workspace, canvas }) => {
    workspace.write("projects/diamond.yaml", "version: 1\ninstances:\n  top: {type: lab.nothing}\n")
    await expect(canvas.card("top")).toContainText("lab.nothing")
    await canvas.plan("Update")
    const refusal = page.getByRole("dialog").getByRole("alert")
    await expect(refusal).toContainText("projects/diamond.yaml:3")
    expect((await refusal.innerText()).match(/lab\.nothing/g)).toHaveLength(1)
  })

  test("a lost connection shows, and heals with what happened meanwhile", { tag: "@main" }, async ({
    page,
    workspace,
    canvas,
  }) => {
    await workspace.stop()
    await expect(page.getByText("Connection lost")).toBeVisible()
    workspace.run("update", "diamond", "--yes")
    await workspace.serve(link.host)
    await expect.poll(canvas.statuses).toEqual(["created"])
    await expect(page.getByText("Connection lost")).toBeHidden()
  })
})

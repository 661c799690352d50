import { expect, test } from "./fixtures"

const FILE = "projects/p.yaml"
const BLUEPRINT = `version: 1
instances:
  # The first.
  one: &defaults
    type: lab.step   # beside
    args: {text: &org Example}
  two:
    <<: *defaults
    inputs: {after: [one.token]}
  three: {type: lab.step, args: {text: *org}}
`

test.beforeEach(async ({ page, workspace, canvas }) => {
  workspace.copyLab()
  workspace.write(FILE, BLUEPRINT)
  const link = await workspace.serve()
  await page.goto(link.href)
  await expect(canvas.account()).toBeVisible()
  await page.goto(`${link.origin}/projects/p`)
  await expect(canvas.card("one")).toBeVisible()
})

test("a rename touches only the id and its wires, and each undo brings back the bytes", async ({
  page,
  workspace,
  canvas,
}) => {
  const file = () => workspace.read(FILE)
  await canvas.pick("one")
  const spot = await canvas.spot("one")
  await canvas.enter("Id", "first")
  await expect.poll(file).toBe(BLUEPRINT.replace("one:", "first:").replace("one.token", "first.token"))
  expect(await canvas.spot("first")).toBe(spot)
  await expect(page.getByText("Removed")).toBeHidden()
  await canvas.enter("Text", "Other")
  await canvas.button("Remove from the blueprint").click()
  await expect.poll(file).not.toContain("beside")
  for (let edit = 0; edit < 3; edit++) await page.keyboard.press("Control+z")
  await expect.poll(file).toBe(BLUEPRINT)
  await expect(canvas.card("one")).toContainText("Example")
})

test("edits made offline stand beside another tab's and an editor's, or show their clash", async ({
  page,
  context,
  workspace,
  canvas,
}) => {
  const file = () => workspace.read(FILE)
  // This tab hears nothing, and what it sends does not arrive.
  await page.route(/\/(edits|contents)$/, (route) => route.abort())
  await canvas.drag(canvas.port("one", "outputs:token"), canvas.port("three", "inputs:after"))
  await canvas.add("lab.note")
  await canvas.enter("Name", "Mine")
  await canvas.pick("three")
  await canvas.enter("Text", "offline")
  await canvas.pick("one")
  await canvas.enter("Id", "first")

  const other = await context.newPage()
  await other.goto(page.url())
  const there = canvas.in(other)
  await there.drag(there.port("two", "outputs:token"), there.port("three", "inputs:after"))
  await there.add("lab.note")
  await expect.poll(file).toContain("lab.note")
  workspace.write(FILE, file().replace("text: *org", "text: typed").replace("# beside", "# retyped"))

  await page.unrouteAll()
  await expect(page.getByRole("alert")).toContainText(
    'args.text of three is now "typed", and this edit makes it "offline"',
  )
  await canvas.expectAccessible()
  await expect.poll(file).toMatch(/first: &defaults\n.*# retyped/)
  expect(file()).toMatch(/text: typed.*after: \[two.token, first.token\]/)
  await expect(canvas.card("note-2")).toContainText("Mine")
  await expect(canvas.card("note")).not.toContainText("Mine")
  await canvas.button("Keep mine").click()
  await expect.poll(file).toContain("text: offline")
  await expect(page.getByRole("alert")).toBeHidden()
})

test("a secret follows its card through renames, and a new card gets neither it nor a refusal", async ({
  page,
  workspace,
  canvas,
}) => {
  const value = (id: string) => JSON.parse(workspace.run("outputs", "p", id, "--json", "--show-secrets")).password
  async function update() {
    await page.keyboard.press("Escape")
    await page.locator(".react-flow__pane").click({ position: { x: 5, y: 400 } })
    await canvas.plan("Update")
    await canvas.apply("Update succeeded")
  }
  await canvas.add("random.password")
  await canvas.enter("Id", "draft")
  await canvas.enter("Id", "password")
  await expect.poll(() => workspace.read(FILE)).toContain("  password:")
  expect(workspace.read(FILE)).not.toContain("movedFrom")
  await update()

  await canvas.pick("password")
  await canvas.enter("Id", "middle")
  await canvas.field("Your own password").fill("by-hand-41")
  await canvas.field("Your own password").press("Enter")
  await canvas.enter("Id", "db")
  await expect(page.getByRole("complementary")).toContainText(/Moved from\s*password\s*What is deployed follows/)
  await update()
  expect(value("db")).toBe("by-hand-41")
  await canvas.pick("db")
  await expect(canvas.button("Clear Moved from")).toBeVisible()

  await canvas.add("random.password")
  await canvas.field("Your own password").fill("left-behind")
  await canvas.field("Your own password").press("Enter")
  await expect(canvas.field("Your own password")).toHaveAttribute("placeholder", /^Set/)
  await canvas.button("Remove from the blueprint").click()
  await canvas.add("random.password")
  await expect(canvas.card("password-2")).toBeVisible()
  await update()
  expect([value("db"), value("password-2") === "left-behind"]).toEqual(["by-hand-41", false])
})

test("a protected card asks before it goes, and Restore and a paste bring it back as it was", async ({
  page,
  context,
  workspace,
  canvas,
}) => {
  const file = () => workspace.read(FILE)
  await context.grantPermissions(["clipboard-read", "clipboard-write"])
  workspace.run("update", "p", "--yes")
  await canvas.pick("two")
  await canvas.enter("Text", "edited")
  await canvas.field("Protect").check()
  await canvas.drag(canvas.port("two", "outputs:token"), canvas.port("three", "inputs:after"))
  await expect.poll(file).toContain("two.token")
  const edited = file()
  await canvas.pick("two")
  await page.keyboard.press("Delete")
  await canvas.expectAccessible()
  await canvas.button("Keep it").click()
  await expect(page.getByRole("dialog")).toBeHidden()
  await canvas.button("Remove from the blueprint").click()
  await page.getByRole("dialog").getByRole("button", { name: "Remove" }).click()
  await expect(canvas.card("two")).toContainText("Orphaned")
  await page.reload()
  await canvas.pick("two")
  await canvas.button("Restore").click()
  await expect.poll(file).toBe(edited)

  await canvas.pick("two")
  await page.keyboard.press("Control+x")
  await page.getByRole("dialog").getByRole("button", { name: "Remove" }).click()
  await expect(canvas.card("two")).toContainText("Orphaned")
  await page.keyboard.press("Control+v")
  await expect.poll(() => file().replace(/ *position: .*\n/, "")).toBe(edited)
  await expect(canvas.card("two")).toContainText("Outdated")
  await page.keyboard.press("Control+v")
  await expect(canvas.card("two-2")).toContainText("Not created")
})

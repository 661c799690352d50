import { expect, test } from "./fixtures"

const MODULE = `version: 1
entities:
  team.thing: {title: Thing}
components:
  team.box:
    args:
      hosts: {type: array, items: {type: string}, default: []}
      loud: {type: boolean, default: false}
    secrets: {key: {generate: {length: 16}}}
    inputs:
      after: {entity: team.thing, optional: true}
    outputs:
      thing: {entity: team.thing, value: {key: "\${{ secrets.key }}"}}
  team.slow:
    resources:
      wait:
        type: command.local
        with: {create: "touch started; while [ -e started ]; do sleep 0.05; done"}
`
const FILE = "projects/lab.yaml"
const BLUEPRINT = `version: 1
instances:
  box: {type: team.box, args: {hosts: [a, b]}, position: {x: 0, y: 0}}
  next: {type: team.box, position: {x: 400, y: 0}}
`

let link: URL
let denied: string[]

test.beforeEach(async ({ page, workspace }) => {
  workspace.write("library/team/module.yaml", MODULE)
  workspace.write(FILE, BLUEPRINT)
  workspace.write("projects/other.yaml", "version: 1\ninstances: {}\n")
  link = await workspace.serve()
  denied = []
  page.on("response", (response) => response.status() === 403 && denied.push(response.url()))
})

test.afterEach(() => expect(denied).toEqual([]))

test("a viewer sees everything in the project and can change nothing", async ({ page, workspace, canvas }) => {
  workspace.run("update", "lab", "--yes")
  await page.goto(link.origin)
  await canvas.signIn(workspace.token("guest", "--role", "lab=viewer"))
  await expect(canvas.account()).toHaveText("Signed in as guest viewer")
  await expect(page.getByRole("button", { name: /^Update/ })).toBeDisabled()
  await expect(page.getByRole("button", { name: "Add component" })).toBeHidden()

  const spot = await canvas.spot("box")
  await canvas.drag(canvas.card("box").locator(".card-head"), { x: 500, y: 600 })
  expect(await canvas.spot("box")).toBe(spot)
  await canvas.pick("box")
  for (const key of ["Control+d", "l", "w", "Alt+ArrowDown", "Delete"]) await page.keyboard.press(key)
  await expect(page.getByRole("alert")).toHaveText("This needs the role editor on lab. Yours is viewer.")
  await expect(canvas.field("Hosts 1")).toHaveValue("a")
  const inspector = page.getByRole("complementary")
  await expect(
    inspector.getByRole("tabpanel").locator(":is(button, select, input):enabled:not([readonly])"),
  ).toHaveCount(0)
  await canvas.expectAccessible()

  await page.getByRole("tab", { name: "Outputs" }).click()
  await expect(inspector).toContainText("Revealing secrets needs the role admin.")
  await expect(canvas.button("Reveal secrets")).toBeHidden()
  await page.keyboard.press("Control+k")
  await expect(page.getByRole("option", { name: "History and logs" })).toBeVisible()
  await expect(page.getByRole("option", { name: /team\.box|plugin|Plan to|Undo|Remove/ })).toHaveCount(0)
  await page.keyboard.press("Escape")
  await page.getByRole("button", { name: /^Project/ }).click()
  await expect(page.getByRole("menuitem")).toHaveText(["lab"])
  await page.keyboard.press("Escape")
  await canvas.account().click()
  await expect(page.getByRole("menuitem")).toHaveText(["Sign out"])
  expect(workspace.read(FILE)).toBe(BLUEPRINT)

  await page.goto(`${link.origin}/projects/other`)
  await expect(page.getByRole("heading")).toHaveText("You can see no project named other")
})

test("an editor edits, an operator launches, and an admin reveals", async ({ page, workspace, canvas }) => {
  async function become(role: string) {
    await canvas.fromAccount("Sign out")
    await canvas.signIn(workspace.token(`the-${role}`, "--role", `lab=${role}`))
  }
  await page.goto(link.href)
  await become("editor")
  await canvas.drag(canvas.port("box", "outputs:thing"), canvas.port("next", "inputs:after"))
  await expect.poll(() => workspace.read(FILE)).toContain("box.thing")
  await expect(page.getByRole("button", { name: /^Update/ })).toBeDisabled()
  await page.keyboard.press("u")
  await expect(page.getByRole("alert")).toHaveText("This needs the role operator on lab. Yours is editor.")

  await become("operator")
  await canvas.plan("Update")
  await canvas.apply("Update succeeded")
  await canvas.button("History").click()
  await expect(page.getByRole("navigation")).toContainText("by the-operator")
  await canvas.button("Close").click()

  await become("admin")
  await canvas.pick("box")
  await page.getByRole("tab", { name: "Outputs" }).click()
  await canvas.button("Reveal secrets").click()
  const { thing } = JSON.parse(workspace.run("outputs", "lab", "box", "--json", "--show-secrets"))
  await expect(page.getByRole("complementary")).toContainText(thing.key)
  await canvas.account().click()
  await expect(page.getByRole("menuitem")).toHaveText(["Audit log…", "Sign out"])
  await page.getByRole("menuitem", { name: "Sign out" }).click()
  await expect(canvas.button("Sign in")).toBeVisible()
  await page.reload()
  await expect(canvas.button("Sign in")).toBeVisible()
})

test("a revoked token leads to sign-in, with or without a socket", async ({ page, workspace, canvas }) => {
  let sockets = 0
  page.on("websocket", () => sockets++)
  await page.goto(link.origin)
  await canvas.signIn(workspace.token("first", "--role", "lab=editor"))
  await expect(canvas.card("box")).toBeVisible()
  workspace.run("token", "revoke", "first")
  await expect(page.getByRole("main").getByText("was revoked")).toHaveText(
    "The token first was revoked. Ask an admin for a new one.",
  )
  await canvas.expectAccessible()

  await canvas.signIn(workspace.token("second", "--role", "other=editor"))
  await expect(page.getByRole("heading")).toHaveText("You can see no project named lab")
  workspace.run("token", "revoke", "second")
  await page.getByRole("button", { name: /^Project/ }).click()
  await expect(page.getByRole("main")).toContainText("You are no longer signed in as second")
  await expect(page.getByRole("alert")).toHaveCount(0)
  expect(sockets).toBe(1)
})

test("an admin creates and revokes a token, and reads that in the audit log", async ({ page, request, canvas }) => {
  await page.goto(link.href)
  await canvas.fromAccount("Tokens")
  await canvas.button("New token").click()
  await page.getByLabel("Name").fill("two words")
  await page.getByLabel("Role 1", { exact: true }).selectOption("operator")
  await canvas.button("Add a role").click()
  await page.getByLabel("Project 2").selectOption("every project")
  await canvas.button("Create token").click()
  await expect(page.getByRole("alert")).toContainText("not a valid name")
  await canvas.expectAccessible()
  await page.getByLabel("Name").fill("ci")
  await canvas.button("Create token").click()
  const secret = await page.getByLabel("The new token").inputValue()
  const headers = { authorization: `Bearer ${secret}` }
  const session = () => request.get(`${link.origin}/api/v1/session`, { headers })
  expect(await (await session()).json()).toMatchObject({ name: "ci", roles: { lab: "operator", "*": "viewer" } })
  await canvas.button("Done").click()
  await expect(page.getByRole("row", { name: /^ci/ })).toContainText("operator on lab")
  expect(await page.content()).not.toContain(secret)

  for (let tries = 0; tries < 50; tries++) await request.delete(`${link.origin}/api/v1/projects/other`, { headers })
  await canvas.button("Revoke ci").click()
  await canvas.button("Revoke").click()
  await expect(page.getByText("No token has a name yet")).toBeVisible()
  expect((await session()).status()).toBe(401)
  await canvas.button("Close").click()

  await canvas.fromAccount("Audit log")
  const rows = page.getByRole("table", { name: "Audit log" }).locator("tbody tr")
  await expect(rows).toHaveCount(50)
  await expect(rows.nth(0)).toContainText("ownertoken.revokeciDone")
  await expect(rows.nth(1)).toContainText("ciproject.deleteotherDenied")
  await canvas.button("Show older").click()
  await expect(rows.nth(51)).toContainText("token.createci (*=viewer, lab=operator)Done")
  await page.getByLabel("Project", { exact: true }).selectOption("lab")
  await expect(page.getByText("Nothing is recorded yet.")).toBeVisible()
})

test("a unit is given to a runner, and released when the runner is lost", async ({
  page,
  workspace,
  another: edge,
  canvas,
}) => {
  workspace.write(FILE, "version: 1\ninstances:\n  slow: {type: team.slow}\n")
  await page.goto(link.href)
  await canvas.fromAccount("Tokens")
  await canvas.button("New token").click()
  await page.getByLabel("Name").fill("edge")
  await page.getByLabel("For a runner").check()
  await canvas.button("Create token").click()
  edge.dialIn(link, await page.getByLabel("The new token").inputValue())
  await canvas.button("Done").click()
  await canvas.button("Close").click()

  await canvas.pick("slow")
  await canvas.button("Run on edge").click()
  await expect.poll(() => workspace.read(FILE)).toContain("runner: edge")
  await canvas.plan("Update")
  await canvas.apply("Updating")
  await expect.poll(() => edge.has("started")).toBe(true)
  await edge.stop()
  await canvas.button("Cancel").click()
  await expect(canvas.card("slow")).toContainText("Blocked")

  await canvas.fromAccount("Sign out")
  await canvas.signIn(workspace.token("ops", "--role", "lab=operator"))
  await canvas.pick("slow")
  const inspector = page.getByRole("complementary")
  await expect(inspector).toContainText("The runner edge is out of touch")
  await expect(inspector).toContainText("Not connected")
  await expect(canvas.button("Release…")).toBeHidden()

  await page.goto(link.href)
  await canvas.pick("slow")
  await canvas.button("Release…").click()
  await expect(page.getByRole("dialog")).toContainText("Make sure first that edge has stopped")
  await canvas.button("Release").click()
  await expect(canvas.card("slow")).toContainText("Failed")
  await expect(canvas.button("Release…")).toBeHidden()
  await canvas.enter("Runner", "")
  await expect.poll(() => workspace.read(FILE)).not.toContain("runner")
})

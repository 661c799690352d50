import { expect, test } from "./fixtures"

const MODULE = `version: 1
entities:
  safe.word: {schema: {type: string}}
components:
  safe.box:
    secrets: {word: {}}
    outputs:
      word: {entity: safe.word, value: "\${{ secrets.word }}"}
`

test("signing out ends the session in every tab, and is in the audit log", async ({
  page,
  context,
  request,
  workspace,
  canvas,
}) => {
  workspace.copyLab()
  const link = await workspace.serve()
  const [onProject, onNone] = [await context.newPage(), await context.newPage()]
  await onProject.goto(link.href)
  await expect(onProject.locator('[data-key="top"]')).toBeVisible()
  await onNone.goto(`${link.origin}/projects/absent`)
  await expect(onNone.getByRole("heading")).toHaveText("There is no project named absent")
  await page.goto(link.href)
  const cookie = (await context.cookies()).map(({ name, value }) => `${name}=${value}`).join("; ")
  const withCookie = async () => (await request.get(`${link.origin}/api/v1/session`, { headers: { cookie } })).status()
  expect(await withCookie()).toBe(200)

  await canvas.fromAccount("Sign out")
  await expect(page.getByRole("main")).toContainText("Paste the token")
  for (const tab of [onProject, onNone]) {
    await expect(tab.getByRole("main")).toContainText("The session of owner has ended")
  }
  expect(await withCookie()).toBe(401)
  expect(JSON.parse(workspace.run("audit", "--json")).entries[0]).toMatchObject({
    name: "owner",
    action: "session.end",
  })
})

test("a bad sign-in link says so, and its token leaves the address bar", async ({ page, workspace, canvas }) => {
  workspace.copyLab()
  const link = await workspace.serve()
  const bad = `${link.origin}/projects/diamond?token=mistyped`
  await page.goto(bad)
  await expect(page.getByRole("main")).toContainText("That sign-in link does not work")
  await expect(page).toHaveURL(`${link.origin}/projects/diamond`)
  await canvas.signIn(link.searchParams.get("token") ?? "")

  await page.goto(bad)
  await expect(page.getByRole("alert")).toContainText(/does not work.*still signed in as owner/)
  await expect(page).toHaveURL(`${link.origin}/projects/diamond`)
})

test("locking hides what was revealed, and only a click reveals it again", async ({ page, workspace, canvas }) => {
  workspace.write("library/safe/module.yaml", MODULE)
  workspace.write("projects/p.yaml", "version: 1\ninstances:\n  box: {type: safe.box}\n")
  workspace.write(".env", "WIREBAY_SECRET_PASSPHRASE=open-sesame\n")
  workspace.pipe("hunter2", "secret", "set", "p", "box", "word")
  workspace.run("update", "p", "--yes")
  await page.goto((await workspace.serve()).href)
  await canvas.pick("box")
  await page.getByRole("tab", { name: "Outputs" }).click()
  await canvas.button("Reveal secrets").click()
  const inspector = page.getByRole("complementary")
  await expect(inspector).toContainText("hunter2")

  workspace.run("identity", "lock")
  await expect(inspector).toContainText("Unlock the secrets to reveal them.")
  await expect(inspector).not.toContainText("hunter2")
  await canvas.button("Secrets are locked").click()
  await page.getByLabel("Passphrase").fill("open-sesame")
  await canvas.button("Unlock").click()
  await expect(canvas.button("Reveal secrets")).toBeVisible()
  await expect(inspector).not.toContainText("hunter2")
  expect(workspace.run("audit").match(/secret\.reveal/g)).toHaveLength(1)
})

import { expect, test } from "./fixtures"

const MODULE = `version: 1
components:
  asking.login:
    args:
      user: {type: string}
    secrets:
      password: {}
    resources:
      file:
        type: fs.file
        with:
          path: login.txt
          content: \${{ args.user }}/\${{ secrets.password }}
`

test.beforeEach(({ workspace }) => workspace.write("library/asking/module.yaml", MODULE))

test("an update asks for the arg and the secret that are missing", async ({ page, workspace, canvas }) => {
  workspace.write("projects/p.yaml", "version: 1\ninstances:\n  login: {type: asking.login}\n")
  await page.goto((await workspace.serve()).href)
  await canvas.plan("Update")
  await canvas.button("Apply").click()
  await page.getByLabel("Answer").fill("root")
  await canvas.expectAccessible()
  await canvas.button("Continue").click()
  await page.getByLabel("Secret", { exact: true }).fill("hunter2")
  await canvas.button("Continue").click()
  await canvas.expectOperation("Update succeeded")
  expect(workspace.read("login.txt")).toBe("root/hunter2")
})

test("secrets under a passphrase are unlocked on the canvas", async ({ page, workspace, canvas }) => {
  workspace.write("projects/p.yaml", "version: 1\ninstances:\n  login: {type: asking.login, args: {user: root}}\n")
  workspace.write(".env", "WIREBAY_SECRET_PASSPHRASE=open-sesame\n")
  workspace.pipe("hunter2", "secret", "set", "p", "login", "password")
  workspace.remove(".env")
  await page.goto((await workspace.serve()).href)
  await canvas.button("Secrets are locked").click()
  await page.getByLabel("Passphrase").fill("open-sesame")
  await canvas.button("Unlock").click()
  await expect(page.getByRole("dialog")).toBeHidden()
  await canvas.plan("Update")
  await canvas.apply("Update succeeded")
  expect(workspace.read("login.txt")).toBe("root/hunter2")
})

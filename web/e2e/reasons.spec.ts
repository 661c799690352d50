import { expect, test } from "./fixtures"

const MODULE = `components:
  my.app:
    args:
      version: {type: string}
      motd: {type: string}
    secrets:
      password: {generate: {length: 20}}
    resources:
      config:
        type: fs.file
        with:
          path: app.conf
          content: "version = \${{ args.version }}\\npassword = \${{ secrets.password }}\\n"
`

const blueprint = (version: string) => `version: 1
instances:
  app: {type: my.app, position: {x: 0, y: 0}, args: {version: ${version}, motd: "Welcome\\nto ${version}\\n"}}
`

test("a reason gives its values, and a plan masks only the secrets of a file", async ({ page, workspace, canvas }) => {
  workspace.write("library/my/module.yaml", MODULE)
  workspace.write("projects/shop.yaml", blueprint("1.1.0"))
  workspace.run("update", "shop", "--yes")
  workspace.write("projects/shop.yaml", blueprint("1.4.0"))
  await page.goto((await workspace.serve()).href)
  await canvas.pick("app")
  const reasons = page.locator(".callout", { hasText: "Why an update would run it" })
  await expect(reasons.locator(".changes > div").first()).toHaveText("version1.1.0 → 1.4.0")
  await expect(reasons.locator(".diff > *")).toHaveText(["Welcome", "- to 1.1.0", "+ to 1.4.0"])
  await canvas.expectAccessible()

  await canvas.plan("Update")
  const plan = page.getByRole("dialog")
  await expect(plan.locator(".step-reason").first()).toContainText("1.1.0 → 1.4.0")
  await expect(plan.locator("li .diff > *")).toHaveText([
    "- version = 1.1.0",
    "+ version = 1.4.0",
    "password = (secret)",
  ])
  await canvas.expectAccessible()
})

import { expect, test } from "./fixtures"

const module = (every: string) => `components:
  my.app:
    health:
      every: ${every}
      env: {KEY: "\${{ self.key }}"}
      script: if [ -e "$KEY.down" ]; then echo "$KEY does not answer" >&2; exit 1; fi
  my.pair:
    instances: {one: {type: my.app}, two: {type: my.app}}
`
const BLUEPRINT = `version: 1
instances:
  app: {type: my.app, position: {x: 0, y: 0}}
  pair: {type: my.pair, position: {x: 0, y: 200}}
`

test("a card turns unhealthy and recovers", async ({ page, workspace, canvas }) => {
  workspace.write("library/my/module.yaml", module("200ms"))
  workspace.write("projects/p.yaml", BLUEPRINT)
  workspace.run("update", "p", "--yes")
  await page.goto((await workspace.serve()).href)
  const mark = (name: string) => canvas.card("app").getByRole("img", { name, exact: true })
  await expect(mark("Healthy")).toBeVisible()

  workspace.write("app.down")
  await expect(canvas.card("app")).toContainText("Unhealthy")
  await expect(canvas.card("app")).toContainText("app does not answer")
  await expect(canvas.card("app")).toHaveAttribute("data-status", "created")
  await canvas.pick("app")
  await page.getByRole("tab", { name: "Health" }).click()
  await expect(page.getByRole("region", { name: "Current health" })).toContainText("app does not answer")

  workspace.remove("app.down")
  await expect(mark("Healthy")).toBeVisible()
  await expect(canvas.card("app")).not.toContainText("Unhealthy")
  const earlier = page.getByRole("list", { name: "Earlier health" }).getByRole("listitem")
  await expect(earlier).toHaveText([/^Unhealthy.*app does not answer/, /^Healthy/])
})

test("Check now finds a composite's unhealthy unit, and the workspace page counts it", async ({
  page,
  workspace,
  canvas,
}) => {
  workspace.write("library/my/module.yaml", module("100d"))
  workspace.write("projects/q.yaml", "version: 1\ninstances: {}\n")
  workspace.write("projects/p.yaml", BLUEPRINT)
  workspace.run("update", "p", "--yes")
  await page.goto((await workspace.serve()).href)
  await canvas.pick("pair")
  await page.getByRole("tab", { name: "Health" }).click()
  workspace.write("pair.two.down")
  await canvas.button("Check now").click()
  await expect(canvas.card("pair")).toContainText("Unhealthy")
  const units = page.getByRole("list", { name: "Health of its units" }).getByRole("listitem")
  await expect(units).toHaveText([/^pair.oneHealthy/, /^pair.twoUnhealthy/])
  await canvas.expectAccessible()

  await page.getByRole("button", { name: /^Project:/ }).click()
  await page.getByRole("menuitem", { name: "All projects" }).click()
  await expect(page.locator('[data-project="p"]')).toContainText("1 unhealthy")
  await expect(page.locator('[data-project="p"]')).toContainText("2 healthy")
})

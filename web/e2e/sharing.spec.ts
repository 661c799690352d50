import { readFileSync } from "node:fs"
import { expect, test } from "./fixtures"

const SHARED = `version: 1
instances:
  base: {type: lab.step, share: {token: [prod]}}
  hidden: {type: lab.step}
`
const PROD = `version: 1
instances:
  app: {type: lab.step, position: {x: 0, y: 0}}
  base: {type: lab.step, position: {x: 0, y: 300}}
`

let link: URL

test.beforeEach(async ({ workspace }) => {
  workspace.copyLab()
  workspace.remove("projects/diamond.yaml")
  workspace.write("projects/shared.yaml", SHARED)
  workspace.write("projects/prod.yaml", PROD)
  workspace.run("update", "shared", "--yes")
  link = await workspace.serve()
})

test("what is shared is wired like a card, and its remote card leads to its project", async ({
  page,
  canvas,
  workspace,
}) => {
  await page.goto(link.href)
  await canvas.pick("app")
  const sources = canvas.field("Wire after from another project")
  await expect(sources.getByRole("option")).toHaveText(["From another project…", "shared/base.token"])
  await sources.selectOption({ label: "shared/base.token" })
  await expect.poll(() => workspace.read("projects/prod.yaml")).toContain("shared/base.token")
  await expect(page.getByLabel("Wire from shared/base to app")).toBeAttached()

  await canvas.pick("base")
  await canvas.enter("Id", "own")
  await expect(canvas.card("own")).toBeVisible()
  await page.reload()
  const remote = page.locator('[data-remote="shared/base"]')
  await expect(remote).toContainText("Token")
  await canvas.drag(remote.locator('[data-handleid="outputs:token"]'), canvas.port("own", "inputs:after"))
  await expect.poll(() => workspace.read("projects/prod.yaml").match(/shared\/base\.token/g)?.length).toBe(2)
  await canvas.expectAccessible()

  await canvas.button("Open shared").click()
  await canvas.pick("hidden")
  await canvas.enter("Share token with", "prod, staging")
  await expect.poll(() => workspace.read("projects/shared.yaml")).toMatch(/hidden:.*token:.*prod.*staging/s)
})

test("the workspace page shows each project's health and the wires between them", async ({
  page,
  canvas,
  workspace,
}) => {
  workspace.write("projects/prod.yaml", PROD.replace("app: {", "app: {inputs: {after: shared/base.token}, "))
  await page.goto(link.href)
  await page.getByRole("button", { name: /^Project:/ }).click()
  await page.getByRole("menuitem", { name: "All projects" }).click()
  await page.reload()
  await expect(page.locator('[data-project="shared"]')).toContainText("2 up to date")
  await expect(page.locator('[data-project="prod"]')).toContainText("2 not created")
  await expect(page.getByLabel("Wires from shared to prod")).toContainText("base.token")
  await canvas.expectAccessible()
  await canvas.button("Open prod").click()
  await expect(canvas.card("app")).toBeVisible()
})

test("all projects are planned at once, and their Markdown is what the command prints", async ({
  page,
  workspace,
  canvas,
}) => {
  workspace.write("projects/prod.yaml", PROD.replace("base:", "other:"))
  await page.goto(link.href)
  await page.getByRole("button", { name: /^Project:/ }).click()
  await page.getByRole("menuitem", { name: "All projects" }).click()
  await canvas.button("Plan all").click()
  await expect(page.getByRole("region", { name: "shared" })).toContainText("Up to date")
  await expect(page.getByRole("region", { name: "prod" })).toContainText("to create")
  await canvas.expectAccessible()
  const downloaded = page.waitForEvent("download")
  await canvas.button("Download as Markdown").click()
  expect(readFileSync(await (await downloaded).path(), "utf8").trim()).toBe(
    workspace.run("plan", "--format", "markdown").trim(),
  )
})

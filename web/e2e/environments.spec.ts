import type { Page } from "@playwright/test"
import { expect, test } from "./fixtures"
import type { Workspace } from "./workspace"

const SHOP = `abstract: true
instances:
  app: {type: lab.step, position: {x: 0, y: 0}, args: {text: "1.0"}}
  debug: {type: lab.step, position: {x: 0, y: 240}}
`
const PROD = "extends: shop\ninstances:\n  debug: null\n"

async function open(page: Page, workspace: Workspace, project: string) {
  workspace.copyLab()
  workspace.write("projects/shop.yaml", SHOP)
  workspace.write("projects/staging.yaml", "extends: shop\n")
  workspace.write("projects/prod.yaml", PROD)
  const link = await workspace.serve()
  link.pathname = `/projects/${project}`
  await page.goto(link.href)
}

async function fromProjectMenu(page: Page, item: string) {
  await page.getByRole("button", { name: /^Project:/ }).click()
  await page.getByRole("menuitem", { name: item }).click()
}

test("an override is marked, reset, undone and moved to the base", async ({ page, workspace, canvas }) => {
  await open(page, workspace, "prod")
  const [card, prod] = [canvas.card("app"), () => workspace.read("projects/prod.yaml")]
  await expect(card.getByRole("img", { name: "Inherited from shop", exact: true })).toBeVisible()
  await canvas.pick("app")
  await canvas.enter("Text", "2.0")
  await expect(card).toHaveAttribute("data-origin", "overridden")
  await expect(page.getByText("Overridden", { exact: true })).toHaveAttribute("title", "In shop: 1.0")
  const overridden = prod()
  expect(overridden).toContain('text: "2.0"')
  await canvas.expectAccessible()

  await canvas.button("Reset Text").click()
  await expect(canvas.field("Text")).toHaveValue("1.0")
  expect(prod()).toBe(PROD)
  await canvas.pick("app")
  await page.keyboard.press("ControlOrMeta+z")
  await expect.poll(prod).toBe(overridden)

  await canvas.button("Move Text to shop").click()
  await expect(card).toHaveAttribute("data-origin", "inherited")
  expect([prod(), workspace.read("projects/shop.yaml")]).toEqual([PROD, SHOP.replace("1.0", "2.0")])

  await canvas.button("Extends shop").click()
  await page.getByRole("menuitem", { name: "Bring back debug" }).click()
  await expect(canvas.card("debug")).toBeVisible()
})

test("two environments are compared, and the deployed value is promoted", async ({ page, workspace, canvas }) => {
  await open(page, workspace, "prod")
  workspace.run("set", "staging", "app", "text=1.10")
  await expect(canvas.button("Extends shop")).toBeVisible()
  await fromProjectMenu(page, "Compare with…")
  await page.getByRole("combobox").selectOption("staging")
  const rows = page.getByRole("table", { name: "Differences" }).locator("tbody tr")
  await expect(rows).toHaveText([/app\s*args\.text\s*1\.10\s*1\.0/, /debug.*Present\s*Absent/])
  await canvas.expectAccessible()

  await canvas.button("Promote args.text of app").click()
  await expect(page.getByRole("alert")).toContainText("has not been deployed")
  workspace.run("update", "staging", "--yes")
  await canvas.button("Promote args.text of app").click()
  await expect(rows).toHaveCount(1)
  expect(workspace.read("projects/prod.yaml")).toContain('text: "1.10"')
})

test("an abstract project offers no operation, and a new one extends it", async ({ page, workspace, canvas }) => {
  await open(page, workspace, "shop")
  await expect(page.getByRole("banner").getByText("Abstract")).toBeVisible()
  await expect(page.getByRole("button", { name: /^Update/ })).toHaveCount(0)

  await fromProjectMenu(page, "New project…")
  await page.getByLabel("Project name").fill("test")
  await page.getByRole("combobox").selectOption("shop")
  await canvas.button("Create").click()
  await expect(canvas.card("debug")).toHaveAttribute("data-origin", "inherited")
  await expect(page.getByRole("button", { name: /^Update/ })).toBeEnabled()

  await fromProjectMenu(page, "Change the base…")
  await page.getByRole("combobox").selectOption("prod")
  await canvas.button("Save").click()
  await expect(canvas.card("debug")).toBeHidden()
  expect(workspace.read("projects/test.yaml")).toBe("version: 1\nextends: prod\ninstances: {}\n")
})

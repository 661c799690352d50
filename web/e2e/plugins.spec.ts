import { expect, test } from "./fixtures"

test("a plugin is added from the palette, and its resources are drawn and made", async ({
  page,
  workspace,
  canvas,
}) => {
  workspace.usePlugins()
  workspace.write("projects/p.yaml", "version: 1\ninstances: {}\n")
  await page.goto((await workspace.serve()).href)
  await page.getByRole("button", { name: "Add component" }).click()
  await page.getByRole("option", { name: /Add a plugin…/ }).click()
  await page.getByLabel("Plugin", { exact: true }).fill("no such/thing")
  await canvas.button("Add plugin").click()
  await expect(page.getByRole("dialog")).toContainText("does not name a plugin")
  await canvas.expectAccessible()
  await page.getByLabel("Plugin", { exact: true }).fill("hashicorp/random")
  await canvas.button("Add plugin").click()
  await page.getByRole("option", { name: /random\.random_string/ }).click()

  await canvas.enter("Length", "9")
  await expect(canvas.field("Special")).toBeHidden()
  await page.getByRole("button", { name: /more fields\s+of Args/ }).click()
  await canvas.field("Special").selectOption("false")
  await canvas.button("Use Keepers").click()
  await expect.poll(() => workspace.read("projects/p.yaml")).toMatch(/special: false.*keepers: \{\}/s)
  await canvas.button("Unset Keepers").click()
  await expect.poll(() => workspace.read("projects/p.yaml")).not.toContain("keepers")
  await page.getByLabel("Search Args").fill("min upper")
  await canvas.enter("Min upper", "9")
  await canvas.expectAccessible()

  await canvas.add("random.random_pet")
  await expect(canvas.port("random_string", "outputs:result")).toBeHidden()
  await canvas.button("Take from a card: Prefix").click()
  await page.getByRole("combobox", { name: "Output" }).selectOption("result")
  await canvas.button("Connect").click()
  await expect(canvas.port("random_string", "outputs:result")).toBeVisible()
  await expect(page.locator(".react-flow__edge")).toHaveCount(1)

  await canvas.plan("Update")
  await canvas.apply("Update succeeded")
  await expect(canvas.card("random_pet")).toContainText(/[A-Z]{9}-[a-z]+-[a-z]+/)
})

test("a plugin's cards have their options in the inspector, and other cards have none", async ({
  page,
  workspace,
  canvas,
}) => {
  workspace.usePlugins()
  workspace.write(
    "wirebay.lock",
    "version: 1\nowner: a\nplugins:\n  hashicorp/random: {version: 3.9.0, name: random}\n",
  )
  const instances = [
    "main: {type: random.provider}",
    "pet: {type: random.random_pet, inputs: {provider: main.provider}}",
    "other: {type: random.password}",
  ]
  workspace.write("projects/p.yaml", `version: 1\ninstances:\n${instances.map((line) => `  ${line}\n`).join("")}`)
  const written = expect.poll(() => workspace.read("projects/p.yaml"))
  await page.goto((await workspace.serve()).href)

  await canvas.pick("pet")
  await expect(canvas.field("Parallelism")).toBeHidden()
  await canvas.field("Retain").check()
  await canvas.field("Replacement order").selectOption("create-first")
  await canvas.enter("Ownership mark", "false")
  await canvas.button("Add to Ignore changes").click()
  await canvas.enter("Ignore changes 1", "prefx")
  await expect(page.getByRole("complementary")).toContainText("did you mean `prefix`?")
  await canvas.expectAccessible()
  await canvas.enter("Ignore changes 1", "prefix")
  await written.toMatch(/retain: true.*ignoreChanges: \["?prefix"?\].*replace: create-first.*mark: false/s)
  await canvas.field("Retain").uncheck()
  await written.not.toContain("retain")

  await canvas.pick("main")
  await expect(canvas.field("Retain")).toBeHidden()
  await canvas.enter("Parallelism", "2")
  await written.toContain("parallelism: 2")

  await canvas.pick("other")
  await expect(canvas.field("Protect")).toBeVisible()
  await expect(canvas.field("Retain")).toBeHidden()

  await canvas.plan("Update")
  await canvas.apply("Update succeeded")
})

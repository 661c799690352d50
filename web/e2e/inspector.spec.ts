import { readFileSync } from "node:fs"
import { expect, test } from "./fixtures"

const MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
const MODULE = `version: 1
entities:
  forms.thing: {title: Thing}
components:
  forms.source:
    args: {text: {type: string}}
    secrets: {key: {optional: true}, token: {generate: {length: 16}}}
    outputs:
      thing: {entity: forms.thing, value: {text: "\${{ args.text }}", key: "\${{ secrets.key }}", token: "\${{ secrets.token }}"}}
  forms.user:
    args:
      hosts: {type: array, items: {type: string}}
      server: {type: object, properties: {host: {type: string}, port: {type: integer, maximum: 9}}}
    secrets: {password: {optional: true}, login: {optional: true}}
    outputs:
      thing: {entity: forms.thing, value: "\${{ args }}"}
`
const BLUEPRINT = `version: 1
instances:
  source: {type: forms.source, name: "${MARKUP}", args: {text: "${MARKUP}"}, position: {x: 0, y: 0}}
  user: {type: forms.user, args: {hosts: [a, b, c], server: {host: old, port: 1}}, position: {x: 350, y: 0}}
`

test.beforeEach(async ({ page, workspace }) => {
  workspace.write("library/forms/module.yaml", MODULE)
  workspace.write("projects/forms.yaml", BLUEPRINT)
  await page.goto((await workspace.serve()).href)
})

test("outputs are copied, revealed and downloaded exactly, and markup stays text", async ({
  page,
  workspace,
  canvas,
}) => {
  const key = "-----BEGIN-----\n  ünï\n-----END-----\n"
  const token = () => JSON.parse(workspace.run("outputs", "forms", "source", "--json", "--show-secrets")).thing.token
  await canvas.pick("source")
  await canvas.button("Several lines: Key").click()
  await canvas.field("Key").fill(key)
  await canvas.button("Save").click()
  await expect(canvas.field("Key")).toHaveAttribute("placeholder", /^Set/)
  workspace.run("update", "forms", "--yes")
  const first = token()
  await canvas.button("Rotate Token").click()
  await canvas.button("Rotate").click()
  await expect(canvas.card("source")).toContainText("Outdated")
  workspace.run("update", "forms", "--yes")
  expect(token()).not.toBe(first)

  await page.getByRole("tab", { name: "Outputs" }).click()
  await expect(page.getByRole("tabpanel")).toContainText(MARKUP)
  await expect(canvas.card("source").locator("strong")).toHaveText(MARKUP)
  await expect(page.locator("main img, main b")).toHaveCount(0)
  await canvas.button("Copy thing.text").click()
  expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(MARKUP)
  expect(await page.content()).not.toContain("BEGIN")
  await canvas.button("Reveal secrets").click()
  const download = page.waitForEvent("download")
  await canvas.button("Download thing.key").click()
  expect(readFileSync(await (await download).path(), "utf8")).toBe(key)
  await canvas.expectAccessible()
})

test("a list is reordered, and a field, an item and a secret take wires", { tag: "@main" }, async ({
  page,
  workspace,
  canvas,
}) => {
  const file = () => workspace.read("projects/forms.yaml")
  await canvas.pick("user")
  await canvas.enter("Port", "10")
  await expect(canvas.field("Port")).toHaveAttribute("aria-invalid", "true")
  await canvas.enter("Port", "2")
  await canvas.button("Move Hosts 1 down").press("Enter")
  await page.keyboard.press("Enter")
  await expect(canvas.field("Hosts 3")).toHaveValue("a")
  for (const label of ["Host", "Hosts 2", "Password"]) {
    await canvas.button(`Take from a card: ${label}`).click()
    await page.getByLabel("Path in the output").fill("text")
    await canvas.button("Connect").click()
  }
  await expect(canvas.port("user", "argsFrom:server.host")).toBeVisible()
  await expect(canvas.port("user", "secretsFrom:password")).toBeVisible()
  await expect(page.locator(".wire")).toHaveCount(3)
  await canvas.button("Add a card that must come first").click()
  await page.getByRole("menuitem", { name: "source" }).click()
  await expect.poll(file).toContain("dependsOn")
  await canvas.expectAccessible()
  workspace.run("update", "forms", "--yes")
  expect(JSON.parse(workspace.run("outputs", "forms", "user", "--json")).thing).toEqual({
    hosts: ["b", MARKUP, "a"],
    server: { host: MARKUP, port: 2 },
  })
  await canvas.button("Take from a variable: Login").click()
  await page.getByLabel("Environment variable").fill("SITE_LOGIN")
  await canvas.button("Use").click()
  await expect.poll(file).toContain("env: SITE_LOGIN")
})

import { expect, test } from "./fixtures"

const MODULE = `version: 1
components:
  asking.key:
    args: {certificate: {type: string}}
    secrets: {key: {}}
    resources:
      file:
        type: fs.file
        with: {path: both.json, content: "\${{ toJson([args.certificate, secrets.key]) }}"}
`
const KEY = "-----BEGIN KEY-----\n  abc\n\ndef\n-----END KEY-----\n"
const file = (name: string) => `  ${name}: {type: fs.file, args: {path: ${name}, content: ours}}\n`

test.describe("a missing arg and secret", () => {
  test.beforeEach(async ({ page, workspace, canvas }) => {
    workspace.write("library/asking/module.yaml", MODULE)
    workspace.write("projects/p.yaml", "version: 1\ninstances:\n  key: {type: asking.key}\n")
    await page.goto((await workspace.serve()).href)
    await canvas.plan("Update")
    await canvas.button("Apply").click()
    await expect(page.getByLabel("Answer")).toBeFocused()
  })

  test("are kept as pasted, with their line breaks", { tag: "@main" }, async ({ page, workspace, canvas }) => {
    await page.evaluate((text) => navigator.clipboard.writeText(text), KEY)
    await page.keyboard.press("Control+v")
    await canvas.button("Continue").click()
    await page.getByLabel("Secret", { exact: true }).press("Control+v")
    await page.keyboard.press("Control+Enter")
    await canvas.expectOperation("Update succeeded")
    expect(JSON.parse(workspace.read("both.json"))).toEqual([KEY, KEY])
  })

  test("keep their line breaks when a phone's keyboard inserts them", async ({ page, workspace, canvas }) => {
    for (const label of ["Answer", "Secret"]) {
      await page.getByLabel(label, { exact: true }).focus()
      await page.keyboard.insertText(KEY)
      await canvas.button("Continue").click()
    }
    await canvas.expectOperation("Update succeeded")
    expect(JSON.parse(workspace.read("both.json"))).toEqual([KEY, KEY])
  })

  test("are dismissed by no key and no stray click, but only when that is confirmed", async ({ page, canvas }) => {
    await page.keyboard.type("typo")
    for (let press = 0; press < 3; press++) await page.keyboard.press("Escape")
    await page.mouse.click(40, 400)
    await canvas.button("Dismiss…").click()
    await canvas.button("Keep it").click()
    await page.getByLabel("Answer").fill("text")
    await canvas.button("Continue").click()
    await expect(page.getByLabel("Secret", { exact: true })).toBeVisible()
    await canvas.expectAccessible()
    await canvas.button("Dismiss…").click()
    await canvas.button("Dismiss").click()
    await canvas.expectOperation("Update failed")
    await expect(canvas.card("key")).toContainText("was dismissed")
  })

  test("leave Cancel in reach, in the bar and in the dialog", async ({ page, canvas }) => {
    await canvas.button("Cancel").click()
    await canvas.expectOperation("Update cancelled")
    await expect(page.getByRole("dialog")).toBeHidden()
    await canvas.button("Retry").click()
    await canvas.button("Apply").click()
    await canvas.button("Cancel the update").click()
    await canvas.expectOperation("Update cancelled")
  })
})

test("a question is answered over the log that was being read", async ({ page, workspace, canvas }) => {
  workspace.copyLab()
  workspace.write("library/asking/module.yaml", MODULE)
  const key = "key: {type: asking.key, args: {certificate: text}, dependsOn: [top]}"
  workspace.write("projects/diamond.yaml", `version: 1\ninstances:\n  top: {type: lab.step}\n  ${key}\n`)
  workspace.write("faults/hold-top")
  await page.goto((await workspace.serve()).href)
  await canvas.plan("Update")
  await canvas.apply("Updating")
  await canvas.button("Show logs").click()
  await page.getByLabel("Search the log").focus()
  workspace.remove("faults/hold-top")
  await page.getByLabel("Secret", { exact: true }).click()
  await page.keyboard.type("typed\n")
  await expect.poll(() => workspace.has("both.json")).toBe(true)
  expect(JSON.parse(workspace.read("both.json"))).toEqual(["text", "typed"])
})

test("a press that was meant for one adoption does not approve the next", async ({ page, workspace, canvas }) => {
  workspace.write("projects/p.yaml", `version: 1\ninstances:\n${file("one")}${file("two")}`)
  for (const name of ["one", "two"]) workspace.write(name, "theirs")
  await page.goto((await workspace.serve()).href)
  await canvas.plan("Update")
  await canvas.button("Apply").click()
  await expect(page.getByText("1 more after this")).toBeVisible()
  await expect(page.getByRole("dialog")).toBeFocused()
  // Presses Yes of the next question in the moment that it appears, however slow the machine is.
  await page.getByRole("dialog").evaluate((first) => {
    new MutationObserver((_, observer) => {
      const yes = document.querySelector<HTMLElement>("[role=dialog] [type=submit]")
      if (first.isConnected || !yes) return
      observer.disconnect()
      yes.click()
    }).observe(document.body, { childList: true, subtree: true })
  })
  await canvas.button("Yes").click()
  await expect(page.getByText("1 more after this")).toBeHidden()
  // The second half of a slow double click.
  await expect(canvas.button("Yes")).toBeEnabled()
  await canvas.button("Yes").hover()
  await page.mouse.down({ clickCount: 2 })
  await page.mouse.up({ clickCount: 2 })
  await canvas.button("No").click()
  await canvas.expectOperation("Update failed")
  expect(["one", "two"].map(workspace.read).sort()).toEqual(["ours", "theirs"])
})

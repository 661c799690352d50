import { expect, test } from "./fixtures"

const MODULE = `version: 1
components:
  safe.login:
    secrets: {password: {}, note: {optional: true}}
    resources:
      file: {type: fs.file, with: {path: login.txt, content: "\${{ secrets.password }}"}}
`
const SET = /^Set/

test.beforeEach(async ({ page, workspace, canvas }) => {
  workspace.write("library/safe/module.yaml", MODULE)
  workspace.write("projects/p.yaml", "version: 1\ninstances:\n  login: {type: safe.login}\n")
  workspace.set({ WIREBAY_SECRET_PASSPHRASE: "open-sesame" })
  workspace.pipe("first", "secret", "set", "p", "login", "password")
  workspace.run("update", "p", "--yes")
  await page.goto((await workspace.serve()).href)
  await canvas.pick("login")
  await expect(canvas.field("Password")).toHaveAttribute("placeholder", SET)
})

test("a typed secret is saved when its field is left, and a plan waits for it", { tag: "@main" }, async ({
  page,
  workspace,
  canvas,
}) => {
  const requests: string[] = []
  let letThrough = () => {}
  const panelOpened = new Promise<void>((resolve) => (letThrough = resolve))
  await page.route(/\/(secrets|plans)(\?|$)/, async (route) => {
    const method = route.request().method()
    if (method === "PUT") await panelOpened
    if (method !== "GET") requests.push(method)
    await route.continue()
  })
  await canvas.field("Password").fill("second")
  await canvas.plan("Update")
  await expect(canvas.button("Apply")).toBeVisible()
  letThrough()
  await canvas.apply("Update succeeded")
  expect(requests.slice(0, 2)).toEqual(["PUT", "POST"])
  expect(workspace.read("login.txt")).toBe("second")
})

test("a click on the canvas saves a typed secret, and Escape takes it back", async ({ page, workspace, canvas }) => {
  await canvas.field("Password").fill("typo")
  await page.keyboard.press("Escape")
  await canvas.field("Note").fill("one")
  await canvas.button("Several lines: Note").click()
  await expect(canvas.field("Note")).toBeFocused()
  await page.keyboard.type("\ntwo")
  await expect(canvas.field("Note")).toHaveValue("one\ntwo")
  await page.mouse.click(40, 400)
  await expect.poll(() => workspace.run("secret", "list", "p", "login")).toContain("note")
  workspace.run("update", "p", "--yes")
  expect(workspace.read("login.txt")).toBe("first")
})

test("an open inspector follows the secrets that someone else sets", async ({ workspace, canvas }) => {
  const set = (name: string) => workspace.pipe("theirs", "secret", "set", "p", "login", name)
  set("password")
  await expect(canvas.card("login")).toContainText("Outdated")
  set("note")
  await expect(canvas.field("Note")).toHaveAttribute("placeholder", SET)
  workspace.run("secret", "unset", "p", "login", "note")
  await expect(canvas.field("Note")).toHaveAttribute("placeholder", "Not set")
})

test("while secrets are locked the page claims nothing of them, and keeps one that it cannot save", async ({
  page,
  workspace,
  canvas,
}) => {
  workspace.pipe("second", "secret", "set", "p", "login", "password")
  workspace.run("identity", "lock")
  await expect(canvas.card("login")).toContainText("May be outdated")
  await expect(canvas.field("Password")).toHaveAttribute("placeholder", /^Not known/)
  await canvas.enter("Note", "typed-note")
  await expect(page.getByText("The secret “Note” of login was not saved")).not.toContainText("typed-note")
  await expect(canvas.field("Note")).toHaveValue("typed-note")
  workspace.pipe("open-sesame", "identity", "unlock")
  await expect(canvas.card("login")).toContainText("Outdated")
  await expect(canvas.field("Password")).toHaveAttribute("placeholder", SET)
  await canvas.button("Save").click()
  await expect(canvas.field("Note")).toHaveAttribute("placeholder", SET)
})

test("Backspace after a secret's removal leaves its card alone", async ({ page, workspace, canvas }) => {
  await canvas.button("Remove Password").click()
  await canvas.button("Remove").click()
  await expect(canvas.field("Password")).toHaveAttribute("placeholder", "Required")
  await page.keyboard.press("Backspace")
  await canvas.enter("Name", "Still here")
  await expect.poll(() => workspace.read("projects/p.yaml")).toContain("Still here")
})

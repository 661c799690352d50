import type { Page } from "@playwright/test"
import { parse } from "yaml"
import { expect, test } from "./fixtures"
import type { Workspace } from "./workspace"

const FILE = "projects/p.yaml"
const MODULE = `version: 1
components:
  t.login:
    args: {user: {type: string, default: ""}}
    secrets: {password: {optional: true}}
`
const BLUEPRINT = `version: 1
instances:
  a: {type: t.login, name: First, position: {x: 0, y: 0}}
  b: {type: t.login, name: Second, position: {x: 0, y: 250}}
notes:
  n: {text: Read me, position: {x: 0, y: 500}}
`
const WRITES_AND_READS = /\/(edits|contents|secrets)(\?|$)/

const saved = (workspace: Workspace) => parse(workspace.read(FILE)).instances

/** A request from another client, which the page's routes do not hold up. */
async function elsewhere(page: Page, path: string, data?: object) {
  const { origin } = new URL(page.url())
  const options = { headers: { origin }, ...(data && { method: "POST", data }) }
  const response = await page.request.fetch(`${origin}/api/v1/projects/p/${path}`, options)
  expect(response.status()).toBe(200)
  return response.json()
}

const editElsewhere = (page: Page, edit: object) => elsewhere(page, "edits", { id: crypto.randomUUID(), edit })

async function swapIds(page: Page) {
  await editElsewhere(page, { rename: { from: "a", to: "tmp" } })
  await editElsewhere(page, { rename: { from: "b", to: "a" } })
  await editElsewhere(page, { rename: { from: "tmp", to: "b" } })
}

const secretsOf = (page: Page) => Promise.all(["a", "b"].map((id) => elsewhere(page, `instances/${id}/secrets`)))

const asksBeforeLeaving = (page: Page) =>
  page.evaluate(() => !dispatchEvent(new Event("beforeunload", { cancelable: true })))

test.beforeEach(async ({ page, workspace, canvas }) => {
  workspace.write("library/t/module.yaml", MODULE)
  workspace.write(FILE, BLUEPRINT)
  await page.goto((await workspace.serve()).href)
  await canvas.pick("a")
})

test("a queued secret and Protect follow their card through a swap of ids", async ({ page, workspace, canvas }) => {
  await page.route(WRITES_AND_READS, (route) => route.abort())
  await canvas.enter("Password", "queued")
  await canvas.field("Protect").check()
  await swapIds(page)
  await page.unrouteAll()
  await expect.poll(() => saved(workspace).b).toMatchObject({ name: "First", protect: true })
  expect([saved(workspace).a.protect, await secretsOf(page)]).toEqual([undefined, [[], ["password"]]])
  await expect(canvas.field("Id")).toHaveValue("b")
  await expect(canvas.field("Name")).toHaveValue("First")
})

test("queued edits outlast a restart of the server", async ({ page, workspace, canvas }) => {
  await workspace.stop()
  await canvas.enter("Id", "first")
  await canvas.enter("Password", "queued")
  await canvas.pick("b")
  await canvas.field("Protect").check()
  await workspace.serve(new URL(page.url()).host)
  await expect.poll(() => saved(workspace).b.protect).toBe(true)
  expect(await elsewhere(page, "instances/first/secrets")).toEqual(["password"])
})

test("an open clash guards the page, and Keep mine follows its card", async ({ page, workspace, canvas }) => {
  await page.route(WRITES_AND_READS, (route) => route.abort())
  await canvas.enter("User", "mine")
  await editElsewhere(page, { change: { instances: { a: { before: {}, after: { args: { user: "theirs" } } } } } })
  await page.unrouteAll()
  const clash = page.locator(".edit-conflicts")
  await expect(clash).toContainText('is now "theirs"')
  await page.getByRole("button", { name: "Close the inspector" }).click()
  expect(await asksBeforeLeaving(page)).toBe(true)
  await swapIds(page)
  await clash.getByRole("button", { name: "Keep mine" }).click()
  await expect.poll(() => saved(workspace).b).toMatchObject({ name: "First", args: { user: "mine" } })
  expect([saved(workspace).a.args, await asksBeforeLeaving(page)]).toEqual([undefined, false])
})

test("Keep mine brings a removed card back beside the one that took its id", async ({ page, workspace, canvas }) => {
  await page.route(WRITES_AND_READS, (route) => route.abort())
  await canvas.field("Protect").check()
  await editElsewhere(page, { change: { instances: { a: { before: saved(workspace).a } } } })
  await editElsewhere(page, { rename: { from: "b", to: "a" } })
  await page.unrouteAll()
  await expect(page.getByRole("alert")).toContainText("a has since been removed")
  await expect(canvas.card("a")).toContainText("Second")
  await canvas.button("Keep mine").click()
  await expect.poll(() => saved(workspace)["a-2"]).toMatchObject({ name: "First", protect: true })
  expect(saved(workspace).a.protect).toBeUndefined()
})

test("a secret that is being typed stays in its field when the card is renamed elsewhere", async ({ page, canvas }) => {
  await canvas.field("Password").fill("half")
  await swapIds(page)
  await expect(canvas.field("Id")).toHaveValue("b")
  await page.keyboard.type(" and half")
  await expect(canvas.field("Password")).toHaveValue("half and half")
  expect(await secretsOf(page)).toEqual([[], []])
  await page.keyboard.press("Enter")
  await expect.poll(() => secretsOf(page)).toEqual([[], ["password"]])
})

test("the page asks before it is left with a typed secret or note", async ({ page, canvas }) => {
  const asks = () => expect.poll(() => asksBeforeLeaving(page))
  await asks().toBe(false)
  await canvas.field("Password").fill("typed")
  await asks().toBe(true)
  await page.keyboard.press("Enter")
  await asks().toBe(false)
  await page.getByText("Read me").dblclick()
  await page.keyboard.type(" twice")
  await asks().toBe(true)
  await page.keyboard.press("Escape")
  await asks().toBe(false)
})

test("typing and an undo wait while the file has an error", async ({ page, workspace, canvas }) => {
  await canvas.enter("Name", "Undone")
  await expect.poll(() => saved(workspace).a.name).toBe("Undone")
  const text = workspace.read(FILE)
  workspace.write(FILE, `${text}\tbroken: [`)
  await expect(page.getByRole("alert")).toContainText("cannot be read")
  const refused = page.waitForResponse(/\/edits$/)
  await page.keyboard.press("Control+z")
  expect((await refused).ok()).toBe(false)
  await canvas.enter("User", "typed")
  await canvas.pick("b")
  await canvas.enter("Name", "Mine")
  expect(await asksBeforeLeaving(page)).toBe(true)
  workspace.write(FILE, text.replace("Second", "Theirs"))
  await expect(page.locator(".edit-conflicts")).toContainText('is now "Theirs", and this edit makes it "Mine"')
  expect(saved(workspace).a).toMatchObject({ name: "First", args: { user: "typed" } })
  await expect(page.getByText("cannot be read")).toBeHidden()
})

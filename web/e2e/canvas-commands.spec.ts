import { expect, test } from "./fixtures"
import { cardsRenderedBy, grid } from "./grid"

test("a wire dropped on nothing offers what fits, and adds it wired", { tag: "@main" }, async ({
  page,
  workspace,
  canvas,
}) => {
  workspace.write(
    "projects/p.yaml",
    "version: 1\ninstances:\n  site: {type: tls.certificate, position: {x: 0, y: 0}}\n",
  )
  const file = () => workspace.read("projects/p.yaml")
  const before = file()
  await page.goto((await workspace.serve()).href)
  const corner = async (id: string) => {
    const { x = Number.NaN, y = Number.NaN } = (await canvas.card(id).boundingBox()) ?? {}
    return { x, y }
  }
  await canvas.drag(canvas.port("site", "inputs:authority"), { x: 400, y: 400 })
  const site = await corner("site")
  await expect(page.getByRole("option", { name: "tls.authority" })).toBeVisible()
  await expect(page.getByRole("option", { name: "ssh.key" })).toBeHidden()
  await canvas.expectAccessible()
  await page.getByRole("option", { name: "tls.authority" }).click()
  await expect.poll(file).toContain("authority.authority")
  expect(await corner("authority")).toEqual({ x: expect.closeTo(160, -1), y: expect.closeTo(332, -1) })
  await page.keyboard.press("Control+z")
  await expect.poll(file).not.toContain("authority")

  // Just above the card, where the new one would cover it.
  await canvas.drag(canvas.port("site", "outputs:certificate"), { x: site.x + 20, y: site.y - 20 })
  await page.getByRole("option", { name: "tls.files" }).click()
  await expect.poll(file).toContain("site.certificate")
  await expect(canvas.card("files")).toContainText("Certificate files")
  const files = await corner("files")
  expect(files.x).toBeCloseTo(site.x + 20, -1)
  expect(files.y).toBeLessThan(site.y - 150)
  expect(await corner("site")).toEqual(site)
  await page.keyboard.press("Control+z")
  await expect.poll(file).toBe(before)
})

test("cards are copied as YAML, to another project and from a text editor", { tag: "@main" }, async ({
  page,
  workspace,
  canvas,
}) => {
  workspace.copyLab()
  workspace.write("projects/other.yaml", "version: 1\ninstances:\n  left: {type: lab.note}\n")
  const file = () => workspace.read("projects/other.yaml")
  const link = await workspace.serve()
  await page.goto(link.href)
  await canvas.pick("left")
  await canvas
    .card("bottom")
    .locator(".card-head")
    .click({ modifiers: ["Shift"] })
  await page.keyboard.press("Control+c")
  expect(await page.evaluate(() => navigator.clipboard.readText())).toContain("  bottom:\n    type: lab.step\n")
  await page.goto(`${link.origin}/projects/other`)
  await expect(canvas.card("left")).toBeVisible()
  await page.keyboard.press("Control+v")
  await expect.poll(file).toContain("left-2.token")
  expect(file()).not.toMatch(/top|right/)
  await page.keyboard.press("Control+d")
  await expect.poll(file).toContain("left-3.token")
  await page.keyboard.press("Control+x")
  await expect.poll(file).not.toContain("left-3")

  await page.evaluate(() => navigator.clipboard.writeText("typed:\n  type: lab.step\n  inputs: {after: left.token}\n"))
  await page.keyboard.press("Control+v")
  await expect(page.getByRole("group", { name: "Wire from left to typed" })).toBeAttached()
  await page.evaluate(() => navigator.clipboard.writeText("not: [a blueprint"))
  await page.keyboard.press("Control+v")
  await expect(page.getByRole("alert")).toContainText("Nothing was pasted")
  await page.keyboard.press("Control+a")
  await expect(page.getByRole("toolbar", { name: "Selection" })).toContainText("4 selected")
})

test("layout is one step, find reaches children, and ? lists the keys", async ({ page, workspace, canvas }) => {
  workspace.run("init")
  const file = () => workspace.read("projects/starter.yaml")
  const before = file()
  await page.goto((await workspace.serve()).href)
  await canvas.button("Lay out").click()
  await expect.poll(file).not.toBe(before)
  const left = async (key: string) => (await canvas.card(key).boundingBox())?.x ?? Number.NaN
  expect(await left("site")).toBeGreaterThan((await left("ca")) + 100)
  await page.keyboard.press("Control+z")
  await expect.poll(file).toBe(before)

  await canvas.button("Show the minimap").click()
  await expect(page.getByRole("img", { name: "Minimap" }).locator("[data-tone=idle]")).toBeVisible()
  await page.keyboard.press("/")
  await page.keyboard.type("peer laptop")
  await page.keyboard.press("Enter")
  await expect(page.getByRole("complementary", { name: "Inspector" })).toContainText("vpn.peer.laptop")
  await canvas.expectAccessible()
  await page.keyboard.press("?")
  await expect(page.getByRole("dialog", { name: "Keys" })).toContainText("Wire or unwire")
  await expect(page.getByRole("dialog", { name: "Keys" })).toContainText("Apply the plan")
  await canvas.expectAccessible()
})

test("deployed cards that are saved as a component only move", async ({ page, workspace, canvas }) => {
  workspace.run("init")
  workspace.run("update", "starter", "--yes")
  const file = () => workspace.read("projects/starter.yaml")
  const key = workspace.read("out/tls/site.key")
  await page.goto((await workspace.serve()).href)
  await canvas.pick("site")
  await page.keyboard.press("Shift+ArrowRight")
  await canvas.button("Save as component").click()
  await page.keyboard.type("Web site")
  await page.getByLabel("Id of the new card").fill("ca")
  await canvas.button("Save component").click()
  await expect(page.getByRole("dialog").getByRole("alert")).toContainText("ca")
  await canvas.expectAccessible()
  await page.getByLabel("Id of the new card").fill("web")
  await page.keyboard.press("Enter")
  await expect(canvas.card("web")).toContainText("my.web-site")
  await expect(page.getByRole("dialog")).toBeHidden()
  await page.keyboard.press("Control+z")
  await expect.poll(file).not.toContain("my.web-site")
  await expect(page.getByRole("group", { name: "Wire from site-files to report" })).toBeAttached()
  await page.keyboard.press("Control+y")
  await expect.poll(file).toContain("my.web-site")

  await page.keyboard.press("Escape")
  await canvas.plan("Update")
  await canvas.apply("Update succeeded")
  await expect(canvas.card("web.site")).toHaveAttribute("data-status", "created")
  await expect(canvas.card("site")).toBeHidden()
  expect(workspace.read("out/tls/site.key")).toBe(key)
})

test("a blueprint with comments differs only in the lines that were edited", { tag: "@main" }, async ({
  page,
  workspace,
  canvas,
}) => {
  workspace.run("init")
  const file = () => workspace.read("projects/starter.yaml")
  const edited = file()
    .replace("{x: 0, y: 170}", "{x: 0, y: 194}")
    .replace("Starter Root CA", "Our CA")
    .replace("site-files.file]", "site-files.file, ca-file.file]")
  await page.goto((await workspace.serve()).href)
  await canvas.drag(canvas.port("ca-file", "outputs:file"), canvas.port("report", "inputs:after"))
  await canvas.pick("ca")
  await page.keyboard.press("Alt+ArrowDown")
  await canvas.enter("Common name", "Our CA")
  await expect.poll(file).toBe(edited)
})

test("a change of state renders one card", async ({ page, workspace, canvas }) => {
  workspace.copyLab()
  workspace.write("projects/diamond.yaml", `${grid(20)}  alone: {type: lab.note, position: {x: 0, y: -220}}\n`)
  await page.goto((await workspace.serve()).href)
  await expect(page.getByRole("img", { name: "Minimap" })).toBeVisible()
  const rendered = await cardsRenderedBy(page, async () => {
    workspace.run("update", "diamond", "alone", "--yes")
    await expect(canvas.card("alone")).toHaveAttribute("data-status", "created")
  })
  expect(rendered).toEqual(["alone"])
})

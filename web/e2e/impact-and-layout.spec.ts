import type { Page } from "@playwright/test"
import { expect, test } from "./fixtures"
import { cardsRenderedBy } from "./grid"

const FILE = "projects/diamond.yaml"
const blueprint = (lines: string[]) => `version: 1\ninstances:\n${lines.map((line) => `  ${line}\n`).join("")}`

const CARDS = blueprint([
  "dir: {type: fs.directory, args: {path: one}}",
  "file: {type: fs.file, args: {path: f}, inputs: {folder: dir.folder}}",
  "top: {type: lab.step}",
  "middle: {type: lab.step, inputs: {after: [top.token]}}",
  "fan: {type: lab.fan, args: {names: [x, y]}, inputs: {after: [middle.token]}}",
  "aside: {type: lab.step, inputs: {after: [top.token]}}",
])

/** The words on each card that has a mark of this kind. */
const marks = (page: Page, kind: "impact" | "highlight") =>
  page
    .locator(`[data-${kind}]`)
    .evaluateAll(
      (all, kind) => Object.fromEntries(all.map((mark) => [mark.getAttribute(`data-${kind}`), mark.textContent])),
      kind,
    )

test.describe("on a deployed project", () => {
  test.beforeEach(async ({ page, workspace, canvas }) => {
    workspace.copyLab()
    workspace.write(FILE, CARDS)
    workspace.run("update", "diamond", "--yes")
    await page.goto((await workspace.serve()).href)
    await expect(canvas.card("top")).toHaveAttribute("data-status", "created")
  })

  test("an edit marks what it would cause, through a reload and until the update", async ({ page, canvas }) => {
    const impacts = () => expect.poll(() => marks(page, "impact"))
    await canvas.pick("dir")
    await canvas.enter("Mode", "0700")
    await impacts().toEqual({ dir: "Runs again" })
    const rendered = await cardsRenderedBy(page, async () => {
      await canvas.enter("Path", "two")
      await impacts().toEqual({ dir: "Will be replaced", file: "Will be replaced" })
    })
    expect(rendered).toEqual(["dir"])
    await expect(page.getByRole("note", { name: "Impact" })).toContainText("is replaced because path changes")
    await canvas.expectAccessible()

    await page.reload()
    await impacts().toEqual({ dir: "Will be replaced", file: "Will be replaced" })
    await canvas.plan("Update")
    await canvas.apply("Update succeeded")
    await impacts().toEqual({})
  })

  test("a text editor's edit is marked, on a composite and inside it", async ({ page, workspace, canvas }) => {
    const edited = CARDS.replace("[x, y]", "[x]").replace("top: {", "top: {args: {text: new}, ")
    workspace.write(FILE, edited.replace(/ {2}file:.*\n/, ""))
    await expect
      .poll(() => marks(page, "impact"))
      .toEqual({
        top: "Runs again",
        middle: "May run again",
        aside: "May run again",
        fan: "Will be deleted",
        file: "Will be deleted if pruned",
      })
    await canvas.button("Open fan").click()
    await expect(page.locator('[data-impact="fan.blade.x"]')).toHaveText("May run again")
    workspace.write(FILE, CARDS)
    await expect.poll(() => marks(page, "impact")).toEqual({})
  })

  test("an arg's marks need no answer, and no mark outlasts an edit that has none", async ({
    page,
    workspace,
    canvas,
  }) => {
    const impacts = () => expect.poll(() => marks(page, "impact"))
    await canvas.pick("dir")
    const askedAhead = page.waitForResponse(/impact\?key=dir&arg=path/)
    await canvas.field("Path").fill("two")
    await (await askedAhead).finished()
    await workspace.stop()
    await expect(page.getByText("Connection lost")).toBeVisible()
    await page.keyboard.press("Enter")
    await impacts().toEqual({ dir: "May be replaced", file: "May be replaced" })
    await canvas.enter("Mode", "0700")
    await impacts().toEqual({ dir: "Not checked yet", file: "Not checked yet" })
    await workspace.serve(new URL(page.url()).host)
    await impacts().toEqual({ dir: "Will be replaced", file: "Will be replaced" })
  })

  test("the marks of a removal and of its undo need no answer", async ({ page, workspace, canvas }) => {
    const impacts = () => expect.poll(() => marks(page, "impact"))
    const askedAhead = page.waitForResponse(/impact\/after/)
    await canvas.pick("middle")
    await (await askedAhead).finished()
    await workspace.stop()
    await expect(page.getByText("Connection lost")).toBeVisible()
    await page.keyboard.press("Delete")
    await impacts().toMatchObject({ fan: "Runs again" })
    await page.keyboard.press("Control+z")
    await impacts().toEqual({})
  })

  test("the marks of a new wire need no answer", async ({ page, workspace, canvas }) => {
    await canvas.port("middle", "outputs:token").hover()
    await page.mouse.down()
    const askedAhead = page.waitForResponse(/impact\/after/)
    await canvas.port("aside", "inputs:after").hover()
    await (await askedAhead).finished()
    await workspace.stop()
    await expect(page.getByText("Connection lost")).toBeVisible()
    await page.mouse.up()
    await expect.poll(() => marks(page, "impact")).toEqual({ aside: "Runs again" })
  })

  test("an edit during an update waits for its end", async ({ page, workspace, canvas }) => {
    const impacts = () => expect.poll(() => marks(page, "impact"))
    workspace.write("faults/hold-gate", "")
    const edited = CARDS.replace("aside: {", "gate: {type: lab.step}\n  aside: {args: {text: new}, dependsOn: [gate], ")
    workspace.write(FILE, edited)
    await impacts().toEqual({ aside: "Runs again" })
    await canvas.plan("Update")
    await canvas.button("Apply").click()
    await expect(canvas.card("gate")).toHaveAttribute("data-status", "updating")
    workspace.write(FILE, edited.replace("new", "newer"))
    await impacts().toEqual({ aside: "Not checked yet" })
    workspace.remove("faults/hold-gate")
    await impacts().toEqual({ aside: "Runs again" })
  })

  test("marks that cannot be had are said to be missing, and are asked for again", async ({ page, workspace }) => {
    await page.route(/\/impact$/, (route) => route.fulfill({ status: 503 }))
    workspace.write(FILE, CARDS.replace("one", "two"))
    await page.reload()
    await expect.poll(() => marks(page, "impact")).toEqual({ dir: "Not checked yet", file: "Not checked yet" })
    await page.unroute(/\/impact$/)
    await expect.poll(() => marks(page, "impact")).toEqual({ dir: "Will be replaced", file: "Will be replaced" })
  })

  test("selecting a card lights up what it stands on and what stands on it", async ({ page, canvas }) => {
    const lit = () => expect.poll(() => marks(page, "highlight"))
    const wires = (side: string) =>
      page
        .locator(`.react-flow__edge:has([data-side=${side}])`)
        .evaluateAll((all) => all.map((wire) => wire.getAttribute("aria-label")))
    const rendered = await cardsRenderedBy(page, async () => {
      await canvas.pick("middle")
      await lit().toEqual({ top: "Upstream", fan: "Downstream" })
    })
    expect(rendered).toEqual([])
    expect(await wires("upstream")).toEqual(["Wire from top to middle"])
    expect(await wires("downstream")).toEqual(["Wire from middle to fan"])
    await canvas.expectAccessible()

    await canvas.pick("top")
    await lit().toEqual({ middle: "Downstream", aside: "Downstream", fan: "Downstream" })
    await page.keyboard.press("Escape")
    await lit().toEqual({})
    await canvas.button("Open fan").click()
    await canvas.pick("fan.hub")
    await lit().toMatchObject({ "fan.blade.x": "Upstream", "fan.blade.y": "Upstream" })
  })
})

/** How many cards lie wholly on the stage, and whether they take up more than half of its width and of its height. */
const inView = (page: Page) =>
  page.locator(".react-flow").evaluate((stage) => {
    const room = stage.getBoundingClientRect()
    const cards = [...stage.querySelectorAll(".card")]
      .map((card) => card.getBoundingClientRect())
      .filter((it) => it.left >= room.left && it.right <= room.right && it.top >= room.top && it.bottom <= room.bottom)
    const spread = (axis: "x" | "y") =>
      Math.max(...cards.map((it) => it[axis])) - Math.min(...cards.map((it) => it[axis]))
    return { cards: cards.length, fills: spread("x") > room.width / 2 && spread("y") > room.height / 2 }
  })

const notes = (fields: (n: number) => string) =>
  blueprint(Array.from({ length: 300 }, (_, n) => `n${n}: {type: lab.note, ${fields(n)}}`))

test("300 cards in small groups are first placed to fit the window", async ({ page, workspace }) => {
  workspace.copyLab()
  workspace.write(
    FILE,
    notes((n) => (n % 3 ? `inputs: {after: [n${n - (n % 3)}.token]}` : "")),
  )
  await page.goto((await workspace.serve()).href)
  await expect.poll(() => inView(page)).toEqual({ cards: 300, fills: true })
})

test("Lay out packs a fan-out of 300 cards into the window", async ({ page, workspace, canvas }) => {
  workspace.copyLab()
  workspace.write(
    FILE,
    notes((n) => `position: {x: 0, y: ${n * 140}}${n ? ", inputs: {after: [n0.token]}" : ""}`),
  )
  await page.goto((await workspace.serve()).href)
  await canvas.button("Lay out").click()
  await expect.poll(() => inView(page)).toEqual({ cards: 300, fills: true })
})

import type { Locator, Page } from "@playwright/test"
import { parse } from "yaml"
import { expect, test } from "./fixtures"
import type { Workspace } from "./workspace"

const FILE = "projects/p.yaml"
// A frame, a note and a card share the id `one`.
const BLUEPRINT = `version: 1
instances:
  one: {type: lab.step, position: {x: 40, y: 60}}
  two: {type: lab.step, inputs: {after: [one.token]}, position: {x: 400, y: 60}}
  out: {type: lab.step, inputs: {after: [two.token]}, position: {x: 900, y: 60}}
frames:
  # The outer one.
  one: {text: The edge, position: {x: 0, y: 0}, size: {width: 720, height: 560}, color: blue}
  inner: {text: Inner, position: {x: 370, y: 45}, size: {width: 300, height: 330}, color: green}
notes:
  one: {text: Renewed in March., position: {x: 40, y: 400}}
`

type Entry = { text?: string; color?: string; position: { x: number; y: number }; size: Record<string, number> }
type Saved = Record<"instances" | "frames" | "notes", Record<string, Entry>>

const saved = (workspace: Workspace): Saved => ({ frames: {}, notes: {}, ...parse(workspace.read(FILE)) })
const frame = (page: Page, title: string) => page.getByRole("group", { name: `Frame: ${title}` })
const note = (page: Page, text: string) => page.getByRole("group", { name: `Note: ${text}` })
const title = (page: Page, text: string) => frame(page, text).getByText(text)

async function boxOf(locator: Locator) {
  const box = await locator.boundingBox()
  if (!box) throw new Error(`${locator} is not drawn`)
  return box
}

async function holds(outer: Locator, inner: Locator) {
  const [a, b] = [await boxOf(outer), await boxOf(inner)]
  return a.x <= b.x && a.y <= b.y && a.x + a.width >= b.x + b.width && a.y + a.height >= b.y + b.height
}

async function dragBy(page: Page, from: { x: number; y: number; width?: number; height?: number }, by: number) {
  const [x, y] = [from.x + (from.width ?? 0) / 2, from.y + (from.height ?? 0) / 2]
  await page.mouse.move(x, y)
  await page.mouse.down()
  await page.mouse.move(x + by, y + by, { steps: 6 })
  await page.mouse.up()
}

test.beforeEach(async ({ page, workspace, canvas }) => {
  workspace.copyLab()
  workspace.write(FILE, BLUEPRINT)
  const link = await workspace.serve()
  await page.goto(link.href)
  await expect(canvas.account()).toBeVisible()
  await page.goto(`${link.origin}/projects/p`)
  await expect(canvas.card("one")).toBeVisible()
})

test("a note is added, written, coloured, copied and removed, and undo brings back the bytes", async ({
  page,
  workspace,
  canvas,
}) => {
  const added = () => Object.entries(saved(workspace).notes).flatMap(([id, entry]) => (id === "one" ? [] : entry))
  await page.keyboard.press("n")
  await expect(page.getByLabel("Text of the note")).toBeFocused()
  // The canvas's keys are the field's now.
  await page.keyboard.type("<b>full</b>\nlinx")
  for (const key of ["Backspace", "e", "ArrowLeft", "ArrowRight", "s"]) await page.keyboard.press(key)
  await canvas.expectAccessible()
  await page.keyboard.press("Escape")
  await expect.poll(added).toMatchObject([{ text: "<b>full</b>\nlines" }])
  await expect(note(page, "<b>full</b>")).toBeFocused()

  await page.keyboard.press("Enter")
  await page.keyboard.type(" too")
  await canvas.button("Colour").click()
  await page.getByRole("menuitem", { name: "Purple" }).click()
  await expect.poll(added).toMatchObject([{ text: "<b>full</b>\nlines too", color: "purple" }])
  await canvas.button("Duplicate").click()
  await expect.poll(added).toMatchObject([{ color: "purple" }, { color: "purple" }])
  await page.keyboard.press("Delete")
  await expect(page.getByText("Removed 1 note.")).toBeVisible()
  for (let edits = 0; edits < 6; edits++) await page.keyboard.press("Control+z")
  await expect.poll(() => workspace.read(FILE)).toBe(BLUEPRINT)
})

test("a frame comes from the palette, or goes around the selection", async ({ page, workspace, canvas }) => {
  await canvas.pick("out")
  await page.keyboard.press("g")
  await expect(page.getByLabel("Title of the frame")).toBeFocused()
  await page.keyboard.type("Around\n")
  await expect.poll(() => holds(frame(page, "Around"), canvas.card("out"))).toBe(true)
  await canvas.add("Add a frame")
  await expect(page.getByLabel("Title of the frame")).toBeFocused()
  await page.keyboard.type("Spare")
  await page.mouse.click(5, 300)
  const titles = () => Object.values(saved(workspace).frames).map(({ text }) => text)
  await expect.poll(titles).toEqual(["The edge", "Inner", "Around", "Spare"])
})

test("a frame takes along what lies in it as one edit, and nothing when it is resized", async ({ page, workspace }) => {
  const places = () => {
    const { instances, frames, notes } = saved(workspace)
    return [frames.one, frames.inner, notes.one, instances.one, instances.two, instances.out].map(
      ({ position }) => position.x,
    )
  }
  const before = places()
  const shifts = () => places().map((x, index) => x - before[index])
  await dragBy(page, await boxOf(title(page, "The edge")), 60)
  await expect.poll(() => shifts()[0]).toBeGreaterThan(30)
  expect(shifts()).toEqual([...Array(5).fill(shifts()[0]), 0])
  await page.keyboard.press("Control+z")
  await expect.poll(() => workspace.read(FILE)).toBe(BLUEPRINT)

  await title(page, "Inner").click()
  await page.keyboard.press("Alt+ArrowRight")
  await expect.poll(shifts).toEqual([0, 24, 0, 0, 24, 0])
  await page.keyboard.press("Alt+Shift+ArrowDown")
  await expect.poll(() => saved(workspace).frames.inner.size).toEqual({ width: 300, height: 354 })

  await title(page, "The edge").click()
  await dragBy(page, await boxOf(frame(page, "The edge").locator(".handle.top.left")), -30)
  await expect.poll(() => shifts()[0]).toBeLessThan(-15)
  expect(shifts().slice(1)).toEqual([24, 0, 0, 24, 0])
  expect(saved(workspace).frames.one.size.width).toBe(720 - shifts()[0])

  await note(page, "Renewed").click()
  await dragBy(page, await boxOf(note(page, "Renewed").locator(".handle.bottom.right")), -30)
  await expect.poll(() => saved(workspace).notes.one.size?.height).toBeLessThan(110)
})

test("a frame lets the pointer through, and neither it nor a note is taken for a card", async ({
  page,
  workspace,
  canvas,
}) => {
  await title(page, "The edge").click()
  await expect(page.getByRole("toolbar", { name: "Selection" })).toContainText("1 selected")
  await expect(page.getByRole("complementary")).toBeHidden()
  await expect(canvas.button("Save as component")).toBeHidden()
  const box = await boxOf(frame(page, "The edge"))
  await dragBy(page, { x: box.x + box.width - 60, y: box.y + box.height - 60 }, 30)
  await expect.poll(async () => (await boxOf(frame(page, "The edge"))).x).toBeGreaterThan(box.x + 15)
  expect(workspace.read(FILE)).toBe(BLUEPRINT)

  await page.keyboard.press("Delete")
  await expect.poll(() => Object.keys(saved(workspace).frames)).toEqual(["inner"])
  expect(saved(workspace)).toMatchObject({ instances: { one: {} }, notes: { one: {} } })
  await page.keyboard.press("Control+z")
  await note(page, "Renewed").click()
  await page.keyboard.press("ArrowUp")
  await expect(canvas.field("Id")).toHaveValue("one")

  await page.keyboard.press("Control+a")
  await expect(page.getByRole("toolbar", { name: "Selection" })).toContainText("6 selected")
  await page.keyboard.press("Control+x")
  await expect(page.getByText("This project is empty")).toBeVisible()
  await page.keyboard.press("Control+v")
  await expect(note(page, "Renewed")).toBeVisible()
  expect(await holds(frame(page, "Inner"), canvas.card("two"))).toBe(true)
  await canvas.plan("Update")
  await canvas.apply("Update")
  await expect.poll(canvas.statuses).toEqual(["created"])
})

test("typing is kept when the note is changed or removed elsewhere", async ({ page, workspace, canvas }) => {
  await note(page, "Renewed").dblclick()
  await page.getByLabel("Text of the note").fill("Mine")
  workspace.write(FILE, BLUEPRINT.replace("Renewed in March.", "Other"))
  await expect(canvas.button("Keep mine")).toBeVisible()
  await page.mouse.click(5, 300)
  await canvas.button("Keep mine").click()
  await expect.poll(() => saved(workspace).notes.one.text).toBe("Mine")
  await page.getByLabel("Text of the note").fill("Too late")
  workspace.write(FILE, BLUEPRINT.slice(0, BLUEPRINT.indexOf("notes:")))
  await expect(page.getByText("“Too late” was not saved")).toBeVisible()
})

test("those with no position get a free one, and Find, Fit and the minimap know them", async ({
  page,
  workspace,
  canvas,
}) => {
  const far = '  far: {text: "Far\\naway", position: {x: 9000, y: 4000}}\n  loose: {text: Loose}\n'
  workspace.write(FILE, BLUEPRINT.replace("notes:\n", `  bare: {}\nnotes:\n${far}`))
  await expect(note(page, "Far")).toBeAttached()
  await canvas.button("Fit to the window").click()
  for (const drawn of [note(page, "Far"), note(page, "Loose"), frame(page, "Untitled"), canvas.card("one")]) {
    await expect(drawn).toBeInViewport({ ratio: 0.99 })
  }
  const [bare, loose] = [await boxOf(frame(page, "Untitled")), await boxOf(note(page, "Loose"))]
  expect(bare.x).toBeGreaterThan((await boxOf(note(page, "Far"))).x)
  expect(loose.y).toBeGreaterThan(bare.y + bare.height)
  expect((await boxOf(title(page, "The edge"))).height).toBeGreaterThan(20)
  await canvas.button("Show the minimap").click()
  await expect(page.getByRole("img", { name: "Minimap" }).locator("[data-section]")).toHaveCount(6)

  await page.keyboard.press("/")
  await page.getByRole("combobox").fill("away")
  await page.keyboard.press("Enter")
  await expect(note(page, "Far")).toBeFocused()
  await expect(canvas.card("one")).not.toBeInViewport()
  await expect(note(page, "Far")).toBeInViewport({ ratio: 0.99 })
})

test("Lay out keeps each frame around its own cards", async ({ page, workspace, canvas }) => {
  await page.keyboard.press("l")
  await expect.poll(() => saved(workspace).frames.one.size).not.toEqual({ width: 720, height: 560 })
  const things = [canvas.card("one"), canvas.card("two"), canvas.card("out"), note(page, "Renewed")]
  const held = (name: string) => Promise.all(things.map((thing) => holds(frame(page, name), thing)))
  await expect.poll(() => held("The edge")).toEqual([true, true, false, true])
  await expect.poll(() => held("Inner")).toEqual([false, true, false, false])
  await page.keyboard.press("Control+z")
  await expect.poll(() => workspace.read(FILE)).toBe(BLUEPRINT)
})

test("a viewer reads frames and notes, and changes none", async ({ page, workspace, canvas }) => {
  await page.context().clearCookies()
  await page.reload()
  await canvas.signIn(workspace.token("guest", "--role", "p=viewer"))
  await note(page, "Renewed").dblclick()
  for (const key of ["Enter", "n", "g", "Alt+ArrowDown", "Alt+Shift+ArrowDown", "Delete"]) {
    await page.keyboard.press(key)
  }
  await expect(page.getByRole("alert")).toHaveText("This needs the role editor on p. Yours is viewer.")
  await expect(page.locator(".annotation-editor, .react-flow__resize-control")).toHaveCount(0)
  await expect(canvas.button("Colour")).toBeHidden()
  await dragBy(page, await boxOf(title(page, "The edge")), 40)
  expect(await canvas.spot("frames:one")).toBe("translate(0px, 0px)")
  await canvas.expectAccessible()
  expect(workspace.read(FILE)).toBe(BLUEPRINT)
})

import { expect, test } from "./fixtures"

const FORMS = `version: 1
entities:
  forms.thing: {title: Thing}
components:
  forms.all:
    args:
      port: {type: integer, maximum: 65535}
      mode: {enum: [fast, safe], default: safe}
      script: {type: string, format: multiline, optional: true}
      hosts: {type: array, items: {type: string}, default: []}
      serials: {type: array, items: {type: integer}}
      labels: {type: object, additionalProperties: {type: string}, default: {}}
      limits: {type: object, properties: {strict: {type: boolean}}, default: {}}
    secrets:
      password: {}
    outputs:
      thing: {entity: forms.thing, value: "\${{ args }}"}
      password: {entity: forms.thing, value: "\${{ secrets.password }}"}
`

test("a project drawn from nothing is in its file, and runs", { tag: "@main" }, async ({ page, workspace, canvas }) => {
  workspace.copyLab()
  const file = () => workspace.read("projects/drawn.yaml")
  await page.goto((await workspace.serve()).href)
  await canvas.button("Project: diamond").click()
  await page.getByRole("menuitem", { name: "New project" }).click()
  await page.getByLabel("Project name").fill("drawn")
  await canvas.button("Create").click()
  await expect(page).toHaveURL(/\/projects\/drawn$/)
  await expect(page.getByText("This project is empty")).toBeVisible()

  await canvas.add("lab.step")
  await canvas.enter("Text", "<b>1.10</b>")
  await canvas.enter("Name", "<i>First</i>")
  await expect(canvas.card("step")).toContainText("<i>First</i>")
  await expect.poll(file).toContain("<i>First</i>")
  const placed = file()
  await canvas.drag(canvas.card("step").locator(".card-head"), { x: 250, y: 250 })
  await expect.poll(file).not.toBe(placed)

  await canvas.add("lab.note")
  await canvas.drag(canvas.port("step", "outputs:token"), canvas.port("note", "inputs:after"))
  await expect.poll(file).toContain("after:")
  await canvas.drag(canvas.port("note", "outputs:token"), canvas.port("step", "inputs:after"))
  await expect(page.getByRole("alert")).toContainText("would close a cycle")

  const spot = () => canvas.spot("step")
  const moved = await spot()
  await page.reload()
  await expect.poll(spot).toBe(moved)
  await canvas.plan("Update")
  await canvas.apply("Update succeeded")
  expect(workspace.read("out/note.txt")).toContain("after step:<b>1.10</b>")

  await page.getByRole("group", { name: "Wire from step to note" }).focus()
  await page.keyboard.press("Enter")
  await page.keyboard.press("Delete")
  await expect.poll(file).not.toContain("after:")
  await expect(canvas.card("note")).toContainText("Outdated")
})

test("the form edits every kind of arg, and never shows a secret", { tag: "@main" }, async ({
  page,
  workspace,
  canvas,
}) => {
  workspace.copyLab()
  workspace.write("library/forms/module.yaml", FORMS)
  workspace.write(
    "projects/diamond.yaml",
    "version: 1\ninstances:\n  # Keep me.\n  all: {type: forms.all, args: {serials: [9007199254740993]}}\n  step: {type: lab.step, position: {x: -400, y: 0}}\n",
  )
  await page.goto((await workspace.serve()).href)
  await canvas.drag(canvas.port("all", "outputs:thing"), canvas.port("step", "inputs:after"))
  await expect(page.getByRole("alert")).toContainText("takes Token, and this wire carries Thing")

  await canvas.pick("all")
  await expect(canvas.field("Port")).toHaveAttribute("aria-invalid", "true")
  await canvas.enter("Port", "eighty")
  await expect(page.getByRole("tabpanel")).toContainText("is not a number")
  await canvas.enter("Port", "8080")
  await expect(canvas.field("Port")).toHaveAttribute("aria-invalid", "false")
  await canvas.field("Mode").selectOption("fast")
  await canvas.enter("Script", "one\ntwo\n")
  await canvas.button("Add to Hosts").click()
  await canvas.enter("Hosts 1", "no")
  await canvas.button("Add to Serials").click()
  await canvas.enter("Add to Labels", "a.b/c")
  await canvas.enter("a.b/c", "1.10")
  await canvas.field("Strict").check()
  await canvas.field("Password").fill("hunter2-hunter2")
  await canvas.button("Save").click()
  await expect(canvas.field("Password")).toHaveAttribute("placeholder", /^Set/)
  await expect(canvas.field("Password")).toHaveValue("")
  await canvas.expectAccessible()

  await canvas.plan("Update")
  await canvas.apply("Update succeeded")
  expect(JSON.parse(workspace.run("outputs", "diamond", "all", "--json")).thing).toEqual({
    port: 8080,
    mode: "fast",
    script: "one\ntwo\n",
    hosts: ["no"],
    serials: [expect.any(Number), 0],
    labels: { "a.b/c": "1.10" },
    limits: { strict: true },
  })
  expect(workspace.read("projects/diamond.yaml")).toMatch(/# Keep me\..*9007199254740993/s)
  await page.getByRole("tab", { name: "Outputs" }).click()
  await expect(page.getByRole("tabpanel")).toContainText("8080")
  expect(await page.content()).not.toContain("hunter2")
  await canvas.button("Reveal secrets").click()
  await expect(page.getByRole("tabpanel")).toContainText("hunter2-hunter2")
})

test("edits in a text editor reach the canvas, broken ones as problems", async ({ page, workspace, canvas }) => {
  workspace.copyLab()
  const blueprint = workspace.read("projects/diamond.yaml")
  await page.goto((await workspace.serve()).href)
  await expect(canvas.card("note")).toBeVisible()
  workspace.write("projects/diamond.yaml", `${blueprint}\tbroken: [`)
  await expect(page.getByRole("alert")).toContainText("projects/diamond.yaml:")
  await canvas.pick("top")
  await canvas.enter("Name", "Kept")
  await expect(canvas.field("Name")).toHaveValue("Kept")
  workspace.write("projects/diamond.yaml", blueprint.replace("A note at the end", "Renamed"))
  await expect(canvas.card("note")).toContainText("Renamed")
  await expect.poll(() => workspace.read("projects/diamond.yaml")).toContain("name: Kept")
  await expect(page.getByRole("alert")).toBeHidden()

  workspace.write("library/bad/module.yaml", "version: 1\ncomponnets: {}\n")
  await canvas.button("1 problem").click()
  await expect(page.getByRole("menu")).toContainText("library/bad/module.yaml:2")
})

test("without the link the page asks for the token; an empty workspace says what to do", { tag: "@main" }, async ({
  page,
  workspace,
  canvas,
}) => {
  const link = await workspace.serve()
  await page.goto(link.origin)
  await page.getByLabel("Token").fill("wrong")
  await canvas.button("Sign in").click()
  await expect(page.getByRole("alert")).toContainText("token")
  await canvas.expectAccessible()
  await page.getByLabel("Token").fill(link.searchParams.get("token") ?? "")
  await canvas.button("Sign in").click()
  await expect(page.getByRole("heading")).toHaveText("This workspace has no project yet")
})

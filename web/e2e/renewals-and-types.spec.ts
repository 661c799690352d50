import { expect, test } from "./fixtures"

const FILE = "projects/p.yaml"

test("a certificate is renewed from its card", async ({ page, workspace, canvas }) => {
  workspace.write(
    FILE,
    `version: 1
instances:
  ca: {type: tls.authority, protect: true, position: {x: 0, y: 0}, args: {commonName: Root}}
  bundle: {type: tls.bundle, position: {x: 360, y: 0}, args: {path: ca.crt}, inputs: {trust: [ca.trust]}}
`,
  )
  await page.goto((await workspace.serve()).href)
  await canvas.plan("Update")
  await canvas.apply("Update succeeded")
  const before = workspace.read("ca.crt")
  await canvas.pick("bundle")
  await expect(canvas.button("Renew now…")).toBeHidden()
  await canvas.button("Close the inspector").click()
  await canvas.pick("ca")
  await canvas.button("Renew now…").click()
  await expect(page.getByRole("dialog", { name: "Renew ca" })).toContainText("it is to be renewed")
  await canvas.apply("2 changed")
  await expect.poll(() => workspace.read("ca.crt")).not.toBe(before)
})

test("a card changes to the type that takes it over", async ({ page, workspace, canvas }) => {
  const body = "resources: {file: {type: fs.file, with: {path: note.txt, content: kept}}}"
  workspace.write("library/my/module.yaml", `components:\n  my.old: {${body}}\n`)
  workspace.write(FILE, "version: 1\ninstances:\n  note: {type: my.old, protect: true}\n")
  await page.goto((await workspace.serve()).href)
  await canvas.plan("Update")
  await canvas.apply("Update succeeded")
  workspace.write("library/my/module.yaml", `components:\n  my.new: {formerly: [my.old], ${body}}\n`)
  await canvas.pick("note")
  await canvas.button("Change to my.new").click()
  await expect.poll(() => workspace.read(FILE)).toContain("type: my.new")
  await canvas.plan("Update")
  await expect(page.getByRole("dialog")).toContainText("it becomes my.new, which was formerly my.old")
  await canvas.apply("1 changed")
})

test("a runner's token is kept to the projects that are ticked", async ({ page, workspace, canvas }) => {
  for (const name of ["prod", "staging"]) workspace.write(`projects/${name}.yaml`, "version: 1\ninstances: {}\n")
  await page.goto((await workspace.serve()).href)
  await canvas.fromAccount("Tokens")
  await canvas.button("New token").click()
  await page.getByLabel("Name").fill("edge")
  await page.getByLabel("For a runner").check()
  await page.getByRole("group", { name: "Projects" }).getByLabel("staging").check()
  await canvas.button("Create token").click()
  await canvas.button("Done").click()
  await expect(page.getByRole("dialog")).toContainText("runner edge for staging")
})

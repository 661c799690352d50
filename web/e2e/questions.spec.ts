import { expect, test } from "./fixtures"

const MODULE = `version: 1
components:
  asking.login:
    args:
      user: {type: string, description: Who signs in.}
    secrets:
      password: {}
    resources:
      file:
        type: fs.file
        with:
          path: login.txt
          content: \${{ args.user }}/\${{ secrets.password }}
`

test.beforeEach(({ workspace }) => workspace.write("library/asking/module.yaml", MODULE))

test("an update asks for the arg and the secret that are missing", async ({ page, workspace, canvas }) => {
  workspace.write("projects/p.yaml", "version: 1\ninstances:\n  login: {type: asking.login}\n")
  await page.goto((await workspace.serve()).href)
  await canvas.plan("Update")
  await canvas.button("Apply").click()
  await page.getByLabel("Answer").fill("root")
  await expect(page.getByRole("dialog").getByText("Who signs in.")).toHaveCount(1)
  await canvas.expectAccessible()
  await canvas.button("Continue").click()
  await page.getByLabel("Secret", { exact: true }).fill("hunter2")
  await canvas.button("Continue").click()
  await canvas.expectOperation("Update succeeded")
  expect(workspace.read("login.txt")).toBe("root/hunter2")
})

test("secrets under a passphrase are unlocked on the canvas", async ({ page, workspace, canvas }) => {
  workspace.write("projects/p.yaml", "version: 1\ninstances:\n  login: {type: asking.login, args: {user: root}}\n")
  workspace.write(".env", "WIREBAY_SECRET_PASSPHRASE=open-sesame\n")
  workspace.pipe("hunter2", "secret", "set", "p", "login", "password")
  workspace.remove(".env")
  await page.goto((await workspace.serve()).href)
  await canvas.button("Secrets are locked").click()
  await page.getByLabel("Passphrase").fill("open-sesame")
  await canvas.button("Unlock").click()
  await expect(page.getByRole("dialog")).toBeHidden()
  await canvas.plan("Update")
  await canvas.apply("Update succeeded")
  expect(workspace.read("login.txt")).toBe("root/hunter2")
})

const QUIZ = `version: 1
components:
  quiz.all:
    resources:
      a: {type: ask, with: {message: Which word, pattern: "^[a-z]+$"}}
      b: {type: ask, dependsOn: [a], with: {message: Which pin, kind: secret, type: integer}}
      c: {type: ask, dependsOn: [b], with: {message: Which size, kind: select, choices: [small, large]}}
      d: {type: ask, dependsOn: [c], with: {message: Which zones, kind: multiselect, choices: [east, west, north]}}
      e: {type: ask, dependsOn: [d], with: {message: Go on, kind: confirm}}
      file:
        type: fs.file
        with:
          path: answers.json
          content: \${{ toJson([resources.a.value, resources.b.value, resources.c.value, resources.d.value, resources.e.value]) }}
`

test("each kind of question is a dialog, which closes when another tab answers", { tag: "@main" }, async ({
  page,
  workspace,
  canvas,
}) => {
  workspace.write("library/quiz/module.yaml", QUIZ)
  workspace.write("projects/p.yaml", "version: 1\ninstances:\n  quiz: {type: quiz.all}\n")
  await page.goto((await workspace.serve()).href)
  await canvas.plan("Update")
  await canvas.button("Apply").click()
  await page.getByLabel("Answer").fill("NO")
  await page.keyboard.press("Enter")
  await expect(page.getByRole("dialog").getByRole("alert")).toContainText("[a-z]")
  await page.getByLabel("Answer").fill("word")
  await canvas.button("Continue").click()
  await page.getByLabel("Secret", { exact: true }).fill("4711")
  await page.keyboard.press("Enter")
  await page.getByRole("radio", { name: "large" }).check()
  await page.keyboard.press("Enter")
  await page.getByLabel("east").check()
  await page.getByLabel("north").check()
  await canvas.button("Continue").click()
  await expect(canvas.button("Yes")).toBeVisible()
  const other = await page.context().newPage()
  await other.goto(page.url())
  await other.getByRole("button", { name: "Yes" }).click()
  await canvas.expectOperation("Update succeeded")
  await expect(page.getByRole("dialog")).toBeHidden()
  expect(JSON.parse(workspace.read("answers.json"))).toEqual(["word", 4711, "large", ["east", "north"], true])
})

test("a question that interrupts typing takes none of the keys", async ({ page, workspace, canvas }) => {
  workspace.write("projects/p.yaml", "version: 1\ninstances:\n  login: {type: asking.login}\n")
  await page.goto((await workspace.serve()).href)
  const other = await page.context().newPage()
  await other.goto(page.url())
  await other.getByRole("button", { name: /^Update/ }).click()
  await canvas.pick("login")
  await canvas.field("Name").fill("")
  await other.getByRole("button", { name: "Apply" }).click()
  await expect(page.getByRole("dialog")).toBeVisible()
  await page.keyboard.type("stray\n")
  await expect(canvas.field("Name")).toHaveValue("stray")
  await expect(page.getByLabel("Answer")).toHaveValue("")
})

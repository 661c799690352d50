import { expect, test } from "./fixtures"

const expression = (text: string) => `$${"{{"} ${text} }}`

const SERVICE = {
  resources: { id: { type: "random.id" } },
  actions: {
    backup: {
      title: "Back up now",
      args: {
        label: { type: "string", pattern: "^[a-z]+$", default: "manual" },
        code: { type: "string", secret: true, optional: true },
      },
      env: { LABEL: expression("params.label"), CODE: expression("params.code") },
      script: 'echo "saving $LABEL with $CODE"; until [ -e go ]; do sleep 0.05; done; echo saved',
      confirm: true,
    },
    drain: { title: "Drain", script: "echo it is stuck >&2; exit 4", before: "destroy" },
  },
}

test.beforeEach(({ workspace }) => {
  workspace.write("library/t/module.yaml", JSON.stringify({ version: 1, components: { "t.service": SERVICE } }))
  workspace.write("projects/p.yaml", "version: 1\ninstances:\n  web: {type: t.service}\n")
  workspace.run("update", "p", "--yes")
})

test("an action is run from a card's menu, with a form, a confirmation and live output", async ({
  page,
  workspace,
  canvas,
}) => {
  await page.goto((await workspace.serve()).href)
  const dialog = page.getByRole("dialog")
  async function choose(title: string) {
    await canvas.card("web").getByRole("button", { name: "Actions of web" }).click()
    await page.getByRole("menuitem", { name: title }).click()
  }
  await choose("Back up now…")
  await expect(dialog).toContainText("Run this on web?")
  await dialog.getByLabel("Label").fill("NOT VALID")
  await canvas.button("Run").click()
  await expect(dialog.getByRole("alert")).toContainText("the arg label of backup")
  await dialog.getByLabel("Code").fill("the-secret-code")
  await dialog.getByLabel("Label").fill("nightly")
  await page.keyboard.press("Enter")

  await expect(dialog.getByRole("log")).toContainText("saving nightly with")
  await expect(dialog).toContainText("Running backup")
  await expect(dialog).not.toContainText("the-secret-code")
  await expect(canvas.card("web")).toContainText("running backup")
  workspace.write("go")
  await expect(dialog.getByRole("log")).toContainText("saved")
  await expect(dialog).toContainText("Action backup succeeded")
  await canvas.button("Done").click()

  await choose("Drain")
  await expect(dialog.getByRole("alert")).toContainText("the drain script failed with exit status 4")
  await canvas.expectAccessible()
  await canvas.button("Done").click()
  await expect(canvas.card("web")).toHaveAttribute("data-status", "created")
})

test("the inspector edits a schedule, and a plan names and can skip what runs before a delete", async ({
  page,
  workspace,
  canvas,
}) => {
  await page.goto((await workspace.serve()).href)
  await canvas.pick("web")
  const inspector = page.getByRole("complementary")
  await canvas.enter("Back up now", "61 3 * * *")
  await expect(inspector).toContainText("is not a cron line")
  await canvas.enter("Back up now", "0 3 1 1 *")
  await expect(inspector).toContainText("Next on")
  expect(workspace.read("projects/p.yaml")).toMatch(/schedule:\s+\{? ?backup: .?0 3 1 1 \*/)
  await canvas.enter("Back up now", "")
  await expect.poll(() => workspace.read("projects/p.yaml")).not.toContain("schedule")

  await canvas.plan("Destroy")
  await expect(page.getByText("runs before web is destroyed")).toBeVisible()
  await page.getByLabel("Skip actions").check()
  await expect(page.getByText("is skipped")).toBeVisible()
})

import { expect, test } from "./fixtures"

const release = (text: string, more = "") =>
  `version: 1\ninstances:\n  app:\n    type: lab.step\n    args:\n      text: ${text} # the release\n${more}`

test("history shows who, the commit and the diff, and rolls back after a review", { tag: "@main" }, async ({
  page,
  workspace,
  canvas,
}) => {
  workspace.copyLab()
  workspace.set({ GITHUB_ACTIONS: "", FORGEJO_ACTIONS: "", GITEA_ACTIONS: "", GITLAB_CI: "true", CI_JOB_ID: "9" })
  let commit = ""
  for (const version of ["v1", "v2"]) {
    workspace.write("projects/p.yaml", release(version))
    commit = workspace.commit("2024-05-01T12:00:00Z")
    workspace.run("update", "p", "--yes")
  }
  workspace.remove("projects/diamond.yaml")
  await page.goto((await workspace.serve()).href)
  await canvas.button("History").click()
  await page.getByRole("tab", { name: "Changes" }).click()
  await expect(page.getByRole("navigation")).toContainText(`by GitLab CI job 9 · ${commit.slice(0, 8)}`)
  await expect(page.getByRole("list", { name: "Changes" })).toContainText(/args\.text.*v1.*→.*v2/)
  await canvas.expectAccessible()

  await page.getByRole("navigation").getByRole("button").last().click()
  await canvas.button("Roll back to this").click()
  await expect(page.getByRole("region", { name: "Blueprint edits" })).toContainText(/args\.text.*v2.*→.*v1/)
  await page.getByLabel("No deletes").check()
  await expect(page.getByRole("heading", { name: "Roll back p" })).toBeVisible()
  await canvas.expectAccessible()
  expect(workspace.read("projects/p.yaml")).toBe(release("v2"))
  await canvas.apply("Rollback succeeded")
  expect(workspace.read("projects/p.yaml")).toBe(release("v1"))
  expect(workspace.read("world/app")).toContain("app:v1")
})

test("an older commit needs its option, and a failure can be rolled back", async ({ page, workspace, canvas }) => {
  workspace.copyLab()
  workspace.remove("projects/diamond.yaml")
  workspace.write("projects/p.yaml", release("v1"))
  workspace.commit("2024-05-02T12:00:00Z")
  workspace.run("update", "p", "--yes")
  workspace.write("projects/p.yaml", release("v2", "  late: {type: lab.step, inputs: {after: [app.token]}}\n"))
  workspace.commit("2024-05-01T12:00:00Z")
  workspace.write("faults/create-late")
  await page.goto((await workspace.serve()).href)

  await canvas.plan("Update")
  await expect(page.getByRole("dialog")).toContainText("is older than")
  await expect(canvas.button("Apply")).toBeDisabled()
  await page.getByLabel("Allow an older commit").check()
  await page.getByLabel("Roll back on failure").check()
  await canvas.apply("1 rolled back")
  await canvas.expectOperation("Update failed")
  expect(workspace.read("world/app")).toContain("app:v1")

  // Only the blueprint is left to go back.
  await canvas.button("More operations").click()
  await page.getByRole("menuitem", { name: /^Roll back/ }).click()
  await expect(page.getByRole("dialog")).toContainText("No unit has to run")
  await canvas.apply("Rollback succeeded")
  expect(workspace.read("projects/p.yaml")).toContain("text: v1 # the release")
})

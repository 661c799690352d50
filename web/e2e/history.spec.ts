import { expect, test } from "./fixtures"

const MODULE = String.raw`version: 1
components:
  loud.talk:
    resources:
      talk:
        type: command.local
        with:
          create: |
            for colour in 30 31 32 33 34 35 36 37; do printf '\033[%smcolour %s\033[0m\n' $colour $colour; done >&2
            echo '<img src=x> needle' >&2
            seq 20000 >&2
            echo 'last Needle' >&2
            while [ ! -e go ]; do sleep 0.05; done
            echo 'the end' >&2
`

test("a long log streams in colour, is searched, and keeps markup as text", { tag: "@main" }, async ({
  page,
  workspace,
  canvas,
}) => {
  workspace.write("library/loud/module.yaml", MODULE)
  workspace.write("projects/p.yaml", "version: 1\ninstances:\n  talk: {type: loud.talk}\n")
  await page.goto((await workspace.serve()).href)
  await canvas.plan("Update")
  await canvas.apply("Updating")
  await canvas.button("Show logs").click()
  const log = page.getByRole("log")
  await expect(log.getByText("last Needle")).toBeInViewport()
  expect(await log.locator("p").count()).toBeLessThan(200)

  await page.getByLabel("Search the log").fill("needle")
  await expect(page.getByText("1 of 2")).toBeVisible()
  await expect(log.locator("[aria-current]")).toContainText("<img src=x> needle")
  await expect(log.locator("img")).toHaveCount(0)
  await expect(log.getByText("colour 31")).toHaveAttribute("data-hue", "red")
  await canvas.expectAccessible()
  await canvas.button("Next match").click()
  await expect(log.locator("[aria-current] mark")).toHaveText("Needle")
  await canvas.button("Previous match").click()

  workspace.write("go")
  await expect(page.getByRole("navigation")).toContainText("Update succeeded")
  await expect(log.getByText("colour 31")).toBeInViewport()
  await canvas.button("Go to the end").click()
  await expect(log.getByText("the end")).toBeInViewport()
})

test("the history is paged", async ({ page, workspace, canvas }) => {
  workspace.copyLab()
  const link = await workspace.serve()
  workspace.run("update", "diamond", "top", "--yes")
  for (let run = 0; run < 20; run++) workspace.run("refresh", "diamond")
  await page.goto(link.href)
  await canvas.button("History").click()
  const entries = page.getByRole("navigation").getByRole("button", { name: /succeeded/ })
  await expect(entries).toHaveCount(20)
  await canvas.button("Show older").click()
  await entries.filter({ hasText: "Update" }).click()
  await expect(page.getByRole("list", { name: "Units" })).toContainText("topChanged")
  await expect(canvas.button("Show older")).toBeHidden()
})

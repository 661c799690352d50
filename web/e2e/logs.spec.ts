import { readFileSync } from "node:fs"
import { expect, test } from "./fixtures"

const MODULE = String.raw`version: 1
components:
  loud.fail:
    resources:
      build:
        type: command.local
        with:
          create: |
            for step in $(seq 300); do printf '\033[32mstep %s\033[0m\n' $step; done >&2
            printf '\033[1;31mno space left\033[0m\n' >&2
            exit 1
  loud.file:
    args: {path: {type: string}, text: {type: string}}
    resources:
      file: {type: fs.file, with: {path: "${"$"}{{ args.path }}", content: "${"$"}{{ args.text }}"}}
`

const file = (path: string, text: string) => ({ type: "loud.file", args: { path, text } })
const blueprint = (instances: object) => JSON.stringify({ version: 1, instances })

test.beforeEach(({ workspace }) => workspace.write("library/loud/module.yaml", MODULE))

test("a failed card shows its own last run after many others, to copy and download", async ({
  page,
  context,
  workspace,
  canvas,
}) => {
  workspace.write("projects/p.yaml", blueprint({ build: { type: "loud.fail" }, note: file("note.txt", "hello") }))
  const link = await workspace.serve()
  expect(() => workspace.run("update", "p", "--yes")).toThrow()
  for (let run = 0; run < 21; run++) workspace.run("refresh", "p", "note")
  await context.grantPermissions(["clipboard-read", "clipboard-write"])
  await page.goto(link.href)
  await expect(canvas.card("build").locator(".card-status-detail")).toHaveText(/^build: no space left/)
  await canvas.pick("build")
  await page.getByRole("tab", { name: "Logs" }).click()
  const error = page.getByRole("complementary").getByRole("alert")
  await expect(error).toHaveText(/^build: no space left\sthe create script failed with exit status 1: step 292\s/)
  await expect(page.getByRole("log")).toContainText("no space left")
  await canvas.expectAccessible()

  const [saved] = await Promise.all([page.waitForEvent("download"), canvas.button("Download the log").click()])
  expect(saved.suggestedFilename()).toMatch(/^p-build-.+\.log$/)
  const text = readFileSync(await saved.path(), "utf8")
  expect(text).toMatch(/Z build\/build: step 1\n.*: step 300\n\S+ build\/build: no space left\n/s)
  expect(text).not.toContain("\u001b")
  await canvas.button("Copy the log").click()
  await expect.poll(() => page.evaluate(() => navigator.clipboard.readText())).toBe(text)
})

test("drift in a long text is a diff", async ({ page, workspace, canvas }) => {
  const words = Array.from({ length: 200 }, (_, at) => `option${at}=on`)
  const texts = { lines: `${words.join("\n")}\n`, line: words.join(" ") }
  workspace.write("projects/p.yaml", blueprint({ lines: file("lines", texts.lines), line: file("line", texts.line) }))
  workspace.run("update", "p", "--yes")
  for (const [path, text] of Object.entries(texts)) workspace.write(path, text.replace("option90=on", "option90=off"))
  workspace.run("refresh", "p")
  await page.goto((await workspace.serve()).href)
  const diff = page.getByRole("figure", { name: "Drift in content" })
  for (const [key, applied, found] of [
    ["lines", "- option90=on", "+ option90=off"],
    ["line", "on", "off"],
  ] as const) {
    await canvas.pick(key)
    await expect(diff.locator("del")).toHaveText(applied)
    await expect(diff.locator("ins")).toHaveText(found)
    await expect(diff).not.toContainText("option10=")
  }
  await canvas.expectAccessible()
})

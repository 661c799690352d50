import { join } from "node:path"
import { test as base, expect } from "./fixtures"
import { obscuredElements } from "./obscured"

const PHONE = { viewport: { width: 390, height: 760 }, hasTouch: true, isMobile: true }
const WINDOWS = [PHONE, { viewport: { width: 1024, height: 768 } }, { viewport: { width: 1440, height: 900 } }]

const ASKING = `version: 1
components:
  asking.login:
    args: {user: {type: string}}
    resources:
      file: {type: fs.file, with: {path: login.txt, content: "\${{ args.user }}"}}
`

const test = base.extend<{ expectUsable: (view: string) => Promise<void> }>({
  /** With `SCREENSHOTS` set to a folder, it also saves the view there in both themes. */
  expectUsable: ({ page, canvas, viewport }, provide) =>
    provide(async (view) => {
      const folder = process.env.SCREENSHOTS
      for (const theme of folder ? (["dark", "light"] as const) : []) {
        await canvas.showTheme(theme)
        await page.screenshot({ path: join(folder ?? "", `${viewport?.width}-${view}-${theme}.png`) })
      }
      await expect.poll(() => page.evaluate(obscuredElements), { message: `in the view ${view}` }).toEqual([])
      await canvas.expectAccessible()
    }),
})

for (const window of WINDOWS) {
  test.describe(`at ${window.viewport.width} pixels`, () => {
    test.use(window)

    test("warnings come first, and push nothing out of the top bar", async ({
      page,
      workspace,
      canvas,
      expectUsable,
    }) => {
      const project = "a-project-with-a-rather-long-name"
      workspace.copyLab()
      const blueprint = workspace.read("projects/diamond.yaml")
      workspace.write(`projects/${project}.yaml`, blueprint)
      workspace.write(".env", "WIREBAY_SECRET_PASSPHRASE=open-sesame\n")
      workspace.write("faults/create-bottom")
      expect(() => workspace.run("update", project, "--yes")).toThrow()
      const login = "  login: {type: asking.login, position: {x: 0, y: 400}}\n"
      workspace.write("library/asking/module.yaml", ASKING.replace("args:", "secrets: {pin: {}}\n    args:"))
      workspace.write(`projects/${project}.yaml`, blueprint.replace("green", "blue") + login)
      workspace.pipe("4711", "secret", "set", project, "login", "pin")
      workspace.remove(".env")
      await page.goto((await workspace.serve()).href)
      await page.getByRole("button", { name: /^\d problems?$/ }).click()
      await expectUsable("problems")
      await page.keyboard.press("Escape")
      await canvas.card("bottom").click()
      await workspace.stop()
      await expect(page.locator(".top-bar-status > *")).toHaveText([
        /Connection lost/,
        "Secrets are locked",
        /problem/,
        "1 failed",
        /outdated/,
        /not created/,
        /\d created/,
      ])
      await expectUsable("warnings")
    })

    test("a project's views fit, and axe finds nothing serious", async ({ page, workspace, canvas, expectUsable }) => {
      workspace.run("init")
      await page.goto((await workspace.serve()).href)
      await canvas.plan("Update")
      await expect(canvas.button("Apply")).toBeEnabled()
      await expectUsable("plan")
      await canvas.apply("Update succeeded")
      await expectUsable("canvas")
      await canvas.card("vpn").click({ position: { x: 12, y: 6 } })
      await canvas.card("vpn").click({ trial: true })
      await expectUsable("inspector")
      await canvas.button("Open on the canvas").click()
      await expect(page.locator(".composite-view .card").first()).toBeInViewport({ ratio: 0.99 })
      await expectUsable("inside")
      await canvas.button("Back to starter").click()
      await canvas.button("Close the inspector").click()
      await canvas.button("History").click()
      await expect(page.getByRole("list", { name: "Units" })).toBeVisible()
      await expectUsable("history")
      await page.getByRole("tab", { name: "Log" }).click()
      await expect(page.getByRole("log")).toContainText("site")
      await expectUsable("log")
      await canvas.button("Close").click()
      await page.getByRole("button", { name: "Add component" }).click()
      await expectUsable("palette")
    })

    test("signing in, a question and an admin's views fit", async ({ page, workspace, canvas, expectUsable }) => {
      workspace.write("library/asking/module.yaml", ASKING)
      workspace.write("projects/p.yaml", "version: 1\ninstances:\n  login: {type: asking.login}\n")
      const link = await workspace.serve()
      workspace.token("nightly-deployments", "--role", "p=operator")
      await page.goto(link.origin)
      await expect(canvas.button("Sign in")).toBeVisible()
      await expectUsable("sign-in")
      await canvas.signIn(link.searchParams.get("token") ?? "")
      await canvas.plan("Update")
      await canvas.button("Apply").click()
      await page.getByLabel("Answer").fill("root")
      await expectUsable("question")
      await canvas.button("Continue").click()
      await canvas.expectOperation("Update succeeded")
      await canvas.fromAccount("Audit log")
      await expect(page.getByRole("table")).toContainText("nightly-deployments")
      await expectUsable("audit")
      await canvas.button("Close").click()
      await canvas.fromAccount("Tokens")
      await expect(page.getByRole("table")).toContainText("nightly-deployments")
      await expectUsable("tokens")
      await canvas.button("New token").click()
      await expectUsable("new-token")
    })
  })
}

test.describe("on a phone", () => {
  test.use(PHONE)

  test("a finger reads status, reviews a plan, applies it and answers", async ({
    page,
    workspace,
    canvas,
    expectUsable,
  }) => {
    workspace.copyLab()
    workspace.run("update", "diamond", "--yes")
    workspace.write("library/asking/module.yaml", ASKING)
    const blueprint = workspace.read("projects/diamond.yaml").replace("hello", "goodbye")
    workspace.write("projects/diamond.yaml", `${blueprint}  login: {type: asking.login}\n  slow: {type: lab.step}\n`)
    await page.goto((await workspace.serve()).href)
    await expect(page.getByRole("banner").getByText(/\d outdated/)).toBeInViewport({ ratio: 0.99 })
    await canvas.button("Find an instance").tap()
    await page.getByRole("option", { name: /^top/ }).filter({ hasText: "Outdated" }).tap()
    await expect(page.getByRole("tabpanel").getByText(/text/).first()).toBeInViewport()
    await canvas.card("top").tap({ trial: true })
    await canvas.button("Close the inspector").tap()

    workspace.write("faults/hold-slow")
    await canvas.button("Update").tap()
    const change = page.getByRole("dialog").locator("ins", { hasText: "goodbye" }).first()
    await change.scrollIntoViewIfNeeded()
    await expect(change).toBeInViewport({ ratio: 0.99 })
    await expectUsable("changes")
    await canvas.button("Apply").tap()
    await page.getByLabel("Answer").tap()
    await page.keyboard.type("root")
    await canvas.button("Continue").tap()
    await expect(page.getByRole("dialog")).toBeHidden()
    await expect(canvas.card("top")).toBeInViewport({ ratio: 0.99 })
    await canvas.expectOperation("Updating")
    await expectUsable("running")
    workspace.remove("faults/hold-slow")
    await canvas.expectOperation("Update succeeded")
    expect(workspace.read("login.txt")).toBe("root")
    expect(workspace.read("world/top")).toContain("goodbye")
  })
})

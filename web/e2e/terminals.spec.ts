import { existsSync } from "node:fs"
import { test as base, expect } from "./fixtures"
import { startSshd } from "./sshd"

const MODULE = `version: 1
components:
  my.fleet:
    inputs: {servers: {entity: server, multiple: true}}
    resources: {id: {type: random.id}}
    actions:
      greet:
        title: Greet
        terminal: true
        args: {greeting: {type: string, default: Hello}}
        env: {GREETING: "\${{ params.greeting }}"}
        script: echo "$GREETING?"; read -r name; echo "$GREETING, $name!"
      here: {title: On the runner, terminal: true, script: 'echo asking; read -r word; echo "<$word>"'}
`

const test = base.extend<{ sshd: Awaited<ReturnType<typeof startSshd>> }>({
  async sshd({ workspace }, provide) {
    const sshd = await startSshd()
    const server = (name: string, y: number) => ({
      type: "ssh.server",
      args: { ...sshd.args, name },
      position: { x: 0, y },
    })
    const fleet = { type: "my.fleet", inputs: { servers: ["web.server", "db.server"] }, position: { x: 400, y: 0 } }
    const key = { type: "ssh.key", position: { x: 800, y: 0 } }
    workspace.write("library/my/module.yaml", MODULE)
    const instances = { web: server("web", 0), db: server("db", 260), fleet, key }
    workspace.write("projects/p.yaml", JSON.stringify({ version: 1, instances }))
    for (const id of ["web", "db"]) workspace.pipe(sshd.read("login"), "secret", "set", "p", id, "privateKey")
    workspace.run("update", "p", "--yes")
    await provide(sshd)
    sshd.stop()
  },
})

test("an admin types into a real shell, which follows the window and the theme, and ends with its tab", async ({
  workspace,
  sshd,
  page,
  canvas,
}) => {
  const loaded: string[] = []
  page.on("request", (request) => loaded.push(request.url()))
  await page.goto((await workspace.serve()).href)
  const dock = page.getByRole("dialog", { name: "Terminals" })
  const screen = dock.locator("[data-state=active] .xterm-rows")
  async function run(line: string) {
    await page.keyboard.insertText(line)
    await page.keyboard.press("Enter")
  }
  await expect(canvas.card("key")).toBeVisible()
  await expect(canvas.card("key").getByRole("button", { name: /terminal/ })).toBeHidden()
  expect(loaded.join()).not.toContain("TerminalDock")

  await canvas.pick("web")
  await canvas.card("web").getByRole("button", { name: "Open a terminal on web" }).click()
  await expect(screen).toContainText("ready>")
  // Backspace and the letters are shortcuts of the canvas.
  await page.keyboard.type("echo $((6 * 7))x")
  await page.keyboard.press("Backspace")
  await page.keyboard.type("! $$ | tee first\n")
  await expect(screen).toContainText("42!")
  await run(String.raw`printf '\033[32mgr\303\274n\033[0m\n'`)
  await expect(screen).toContainText("grün")
  const colors = new Set<string>()
  for (const theme of ["dark", "light"] as const) {
    await canvas.showTheme(theme)
    const text = await page.locator("body").evaluate((body) => getComputedStyle(body).color)
    await expect(screen).toHaveCSS("color", text)
    colors.add(text)
  }
  expect(colors.size).toBe(2)
  await canvas.expectAccessible()

  await dock.getByRole("button", { name: "Maximize the terminal" }).click()
  await expect.poll(() => screen.locator("> div").count()).toBeGreaterThan(30)
  await dock.locator(".xterm").click()
  await run(`echo "rows $(stty size)"`)
  await expect(screen).toContainText(`rows ${await screen.locator("> div").count()} `)
  // Several windows of output.
  await run("head -c 1200000 /dev/zero | tr '\\0' x; echo; echo $((40 + 3))done")
  await expect(screen).toContainText("43done")
  await dock.getByRole("button", { name: "Show the canvas" }).click()

  await canvas.pick("fleet")
  await page.getByRole("complementary").getByRole("button", { name: "Open a terminal on fleet" }).click()
  await dock.getByRole("button", { name: "db", exact: true }).click()
  await expect(screen).toContainText("ready>")
  await run("exit 3")
  await expect(dock.getByRole("status")).toContainText("exited with the status 3")
  await dock.getByRole("button", { name: "Close the terminal" }).click()

  async function chooseAction(name: string) {
    await page.getByRole("complementary").getByRole("button", { name: "Actions of fleet" }).click()
    await page.getByRole("menuitem", { name }).click()
  }
  await chooseAction("Greet")
  await page.getByLabel("Greeting").fill("Ahoy")
  await page.keyboard.press("Enter")
  await expect(screen).toContainText("Ahoy?")
  await run("Ada")
  await expect(screen).toContainText("Ahoy, Ada!")
  await chooseAction("On the runner")
  await expect(screen).toContainText("asking")
  await run("word")
  await expect(screen).toContainText("<word>")
  for (const _ of ["here", "greet"]) await dock.getByRole("button", { name: "Close the terminal" }).click()
  await expect(screen).toContainText("43done")

  const shell = `/proc/${sshd.read("first").trim().split(" ")[1]}/cwd`
  expect(existsSync(shell)).toBe(true)
  await page.keyboard.press("Shift+Escape")
  await page.keyboard.press("Enter")
  await expect(dock).toBeHidden()
  await expect.poll(() => existsSync(shell)).toBe(false)
  await expect(canvas.card("web")).toBeVisible()

  const operator = workspace.token("ops", "--role", "operator")
  await page.goto(`${new URL(page.url()).origin}/?token=${operator}`)
  await expect(canvas.card("web")).toBeVisible()
  await expect(page.getByRole("button", { name: /^Open a terminal/ })).toHaveCount(0)
})

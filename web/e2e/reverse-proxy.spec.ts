import type { Page, WebSocket } from "@playwright/test"
import { expect, test } from "./fixtures"
import { HOST, Nginx } from "./nginx"

const IDLE_TIMEOUT = "2s"
const MODULE = `version: 1
components:
  plain.box:
    resources:
      wait:
        type: command.local
        with: {create: "while [ -e hold ]; do sleep 0.1; done; echo let go >&2"}
`
const FILE = "projects/p.yaml"
const BLUEPRINT = "version: 1\ninstances:\n  first: {type: plain.box}\n"

test.use({
  ignoreHTTPSErrors: true,
  launchOptions: [
    ({ launchOptions }, provide) => {
      const resolving = [`--host-resolver-rules=MAP ${HOST} 127.0.0.1`, "--no-proxy-server"]
      return provide({ ...launchOptions, args: [...(launchOptions.args ?? []), ...resolving] })
    },
    { scope: "worker" },
  ],
})

let proxies: [Nginx, Nginx]
test.beforeEach(() => {
  proxies = [new Nginx(), new Nginx()]
})
test.afterEach(() => Promise.all(proxies.map((proxy) => proxy.dispose())))

function socketsOf(page: Page): WebSocket[] {
  const sockets: WebSocket[] = []
  page.on("websocket", (socket) => sockets.push(socket))
  return sockets
}

test("the canvas signs in and stays live behind the manual's nginx", async ({
  page,
  context,
  workspace,
  another,
  canvas,
}) => {
  for (const each of [workspace, another]) {
    each.write("library/plain/module.yaml", MODULE)
    each.write(FILE, BLUEPRINT)
  }
  workspace.set({ WIREBAY_PING_EVERY: "200ms" })
  const link = await proxies[0].serve(workspace, IDLE_TIMEOUT)
  const sockets = socketsOf(page)
  await page.goto(link.origin)
  await canvas.signIn(workspace.token("ops", "--role", "p=operator"))
  await expect(canvas.card("first")).toBeVisible()
  expect(await context.cookies()).toMatchObject([{ secure: true, httpOnly: true, sameSite: "Strict" }])
  workspace.write("hold")
  await canvas.plan("Update")
  await canvas.apply("Updating")
  await canvas.button("Show logs").click()

  // A server that does not ping in time is the clock: each socket that it loses is one idle timeout gone by.
  another.set({ WIREBAY_PING_EVERY: "10m" })
  const unpinged = await context.newPage()
  const cut = socketsOf(unpinged)
  const otherLink = await proxies[1].serve(another, IDLE_TIMEOUT)
  await unpinged.goto(otherLink.href)
  await expect(unpinged.locator('[data-key="first"]')).toBeVisible()
  await expect.poll(() => cut.filter((socket) => socket.isClosed()).length, { intervals: [200] }).toBeGreaterThan(2)
  await unpinged.close()
  expect(proxies[1].accessLog()).toContain('"GET /" 303')
  expect(proxies[1].accessLog()).not.toContain(otherLink.searchParams.get("token"))

  // The quiet log's request has been cut meanwhile, and is made again.
  expect(proxies[0].accessLog()).toMatch(/\/logs" 504/)
  workspace.remove("hold")
  await expect(page.getByRole("log")).toContainText("let go")
  await canvas.button("Close").click()
  await canvas.expectOperation("Update succeeded")
  workspace.write(FILE, `${BLUEPRINT}  second: {type: plain.box}\n`)
  await expect(canvas.card("second")).toBeVisible()
  expect(sockets.map((socket) => [socket.url(), socket.isClosed()])).toEqual([
    [`wss://${HOST}:${link.port}/api/v1/projects/p/watch`, false],
  ])

  // The close code gets through as well. Requests are held, or one's 401 could sign the page out first.
  await page.route("**/api/v1/**", () => undefined)
  workspace.run("token", "revoke", "ops")
  await expect(page.getByRole("main").getByText("was revoked")).toHaveText(
    "The token ops was revoked. Ask an admin for a new one.",
  )
})

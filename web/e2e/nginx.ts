import { type ChildProcess, execFileSync, spawn } from "node:child_process"
import { once } from "node:events"
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { type AddressInfo, createServer } from "node:net"
import { tmpdir } from "node:os"
import { join, resolve } from "node:path"
import { expect } from "@playwright/test"
import type { Workspace } from "./workspace"

export const HOST = "wirebay.test"

const EXAMPLE = resolve(import.meta.dirname, "../../examples/team/nginx.conf")
// As root it looks for the group `nobody`, which Debian lacks.
const MAIN = `${process.getuid?.() === 0 ? "user root;" : ""}
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
  access_log off;
  ${["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`).join(" ")}
  include site.conf;
}`

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1")
  await once(server, "listening")
  const { port } = server.address() as AddressInfo
  await once(server.close(), "close")
  return port
}

/** A real nginx that runs the manual's file. */
export class Nginx {
  private readonly dir = mkdtempSync(join(tmpdir(), "wirebay-nginx-"))
  private process: ChildProcess | undefined

  accessLog = () => readFileSync(join(this.dir, "wirebay.log"), "utf8")

  /** Starts the workspace's server behind it, and returns the link that the server prints. */
  async serve(workspace: Workspace, idleTimeout: string): Promise<URL> {
    const { dir } = this
    const nginx = process.env.TEST_NGINX
    if (!nginx) throw new Error("run this test through tests/run or tests/with-tools")
    const port = await freePort()
    workspace.set({ WIREBAY_PUBLIC_URL: `https://${HOST}:${port}` })
    const link = await workspace.serve()

    let site = readFileSync(EXAMPLE, "utf8")
    for (const [from, to] of Object.entries({
      "127.0.0.1:7310": new URL(JSON.parse(workspace.read(".wirebay/server.json")).url).host,
      "listen 8443": `listen 127.0.0.1:${port}`,
      "wirebay.example.com": HOST,
      "/etc/ssl/wirebay": dir,
      "/var/log/nginx": dir,
      "proxy_read_timeout 15m": `proxy_read_timeout ${idleTimeout}`,
    })) {
      expect(site).toContain(from)
      site = site.replaceAll(from, to)
    }
    writeFileSync(join(dir, "site.conf"), site)
    writeFileSync(join(dir, "nginx.conf"), MAIN)
    const request = `req -x509 -newkey rsa:2048 -nodes -subj /CN=${HOST} -keyout key.pem -out fullchain.pem`
    execFileSync("openssl", request.split(" "), { cwd: dir, stdio: "pipe" })

    this.process = spawn(nginx, ["-p", dir, "-c", join(dir, "nginx.conf"), "-e", "stderr"], { stdio: "inherit" })
    // It writes this once it listens.
    await expect(() => readFileSync(join(dir, "nginx.pid"))).toPass({ timeout: 20_000 })
    return link
  }

  async dispose() {
    if (this.process?.kill("SIGKILL")) await once(this.process, "exit")
    rmSync(this.dir, { recursive: true, force: true })
  }
}

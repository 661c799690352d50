import { type ChildProcess, execFileSync, spawn } from "node:child_process"
import { once } from "node:events"
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { dirname, join, resolve } from "node:path"
import { expect } from "@playwright/test"

const ROOT = resolve(import.meta.dirname, "../..")
const BINARY = process.env.E2E_BINARY ?? resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target", "debug/wirebay")

/** A temporary workspace with an identity of its own, and the real binary serving it. */
export class Workspace {
  private readonly home = mkdtempSync(join(tmpdir(), "wirebay-"))
  private readonly dir = join(this.home, "workspace")
  private readonly env = {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("WIREBAY_"))),
    XDG_CONFIG_HOME: join(this.home, "config"),
    XDG_CACHE_HOME: join(this.home, "cache"),
    WIREBAY_PLUGIN_DOWNLOADS: "off",
  }
  private server: ChildProcess | undefined

  constructor() {
    mkdirSync(this.dir)
  }

  run = (...args: string[]) => this.pipe("", ...args)
  pipe = (input: string, ...args: string[]) =>
    execFileSync(BINARY, ["-C", this.dir, ...args], { input, env: this.env, encoding: "utf8" })
  read = (path: string) => readFileSync(join(this.dir, path), "utf8")
  has = (path: string) => existsSync(join(this.dir, path))
  remove = (path: string) => rmSync(join(this.dir, path))
  copyLab = () => cpSync(join(ROOT, "tests/workspaces/lab"), this.dir, { recursive: true })

  /** Commits all its files with this commit time, and returns the commit. */
  commit(date: string): string {
    const env = { ...this.env, GIT_COMMITTER_DATE: date, GIT_CONFIG_GLOBAL: "/dev/null" }
    const author = ["-c", "user.name=Ada", "-c", "user.email=ada@example.com"]
    const git = (line: string) => execFileSync("git", [...author, ...line.split(" ")], { cwd: this.dir, env })
    for (const line of ["init --quiet", "add --all", "commit --quiet --message release"]) git(line)
    return git("rev-parse HEAD").toString().trim()
  }

  /** Gives it the provider plugins that `tests/with-tools` installs. */
  usePlugins() {
    if (!process.env.TEST_PLUGINS) throw new Error("run this test through tests/run or tests/with-tools")
    Object.assign(this.env, { WIREBAY_PLUGIN_DIRS: process.env.TEST_PLUGINS })
  }

  set = (variables: Record<string, string>) => Object.assign(this.env, variables)

  /** Returns the new token's secret. */
  token = (name: string, ...options: string[]): string =>
    JSON.parse(this.run("token", "create", name, "--json", ...options)).secret

  /** Makes it a runner's folder, and starts the runner. */
  dialIn(server: URL, token: string) {
    const env = { ...this.env, WIREBAY_URL: server.origin, WIREBAY_TOKEN: token }
    this.server = spawn(BINARY, ["-C", this.dir, "runner"], { env, stdio: "ignore" })
  }

  write(path: string, text = "") {
    mkdirSync(dirname(join(this.dir, path)), { recursive: true })
    writeFileSync(join(this.dir, path), text)
  }

  /** Starts the server, and returns the link that it prints. */
  async serve(address = "127.0.0.1:0"): Promise<URL> {
    this.server = spawn(BINARY, ["-C", this.dir, "serve", "--listen", address], { env: this.env })
    let printed = ""
    for (const stream of [this.server.stdout, this.server.stderr]) stream?.on("data", (chunk) => (printed += chunk))
    const link = /(https?:\S+\?token=\S+)\s/
    await expect.poll(() => printed).toMatch(link)
    return new URL(link.exec(printed)?.[1] ?? "")
  }

  /** A frozen server keeps its sockets open, and answers on none. */
  freeze = () => this.server?.kill("SIGSTOP")
  thaw = () => this.server?.kill("SIGCONT")

  async stop() {
    const { server } = this
    this.server = undefined
    if (server?.kill("SIGKILL")) await once(server, "exit")
  }

  async dispose() {
    await this.stop()
    rmSync(this.home, { recursive: true, force: true, maxRetries: 5 })
  }
}

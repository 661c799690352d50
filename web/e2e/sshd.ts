import { execFileSync, spawn } from "node:child_process"
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir, userInfo } from "node:os"
import { join } from "node:path"
import { expect } from "@playwright/test"
import { freePort } from "./nginx"

/** As root, sshd needs an account and a folder that the system may lack, so it runs as a user of a namespace of its own. */
const AS_TESTER = [
  ..."unshare --map-user=1000 --map-group=1000 --mount --keep-caps sh -c".split(" "),
  `mount --bind passwd /etc/passwd && mount --bind group /etc/group &&
   exec setpriv --ambient-caps -all --inh-caps -all "$@"`,
  "sh",
]

/** A real sshd on loopback. Its sessions run `sh` in a temporary folder, with the prompt `ready> `. */
export async function startSshd() {
  const folder = mkdtempSync(join(tmpdir(), "sshd-"))
  const [port, isRoot] = [await freePort(), process.getuid?.() === 0]
  for (const key of ["host", "login"])
    execFileSync("ssh-keygen", ["-q", "-N", "", "-t", "ed25519", "-f", key], { cwd: folder })
  const files = {
    config: `ListenAddress 127.0.0.1:${port}
      AuthorizedKeysFile ${folder}/login.pub
      StrictModes no
      PidFile none
      PermitUserRC no
      ForceCommand exec /bin/sh ${folder}/session\n`,
    session: `cd ${folder} && HOME=${folder} exec /bin/sh -c "\${SSH_ORIGINAL_COMMAND:-PS1='ready> ' exec /bin/sh}"\n`,
    passwd: `tester:x:1000:1000::${folder}:/bin/sh\n`,
    group: "tester:x:1000:\n",
  }
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text)
  const program = execFileSync("sh", ["-c", "command -v sshd"], { encoding: "utf8" }).trim()
  const line = [...(isRoot ? AS_TESTER : []), program, "-D", "-e", "-f", `${folder}/config`, "-h", `${folder}/host`]
  const [command = "", ...args] = line
  const sshd = spawn(command, args, { cwd: folder })
  let log = ""
  sshd.stderr.on("data", (chunk) => (log += chunk))
  await expect.poll(() => log).toContain("Server listening")
  return {
    args: { address: "127.0.0.1", port, user: isRoot ? "tester" : userInfo().username },
    read: (name: string) => readFileSync(join(folder, name), "utf8"),
    stop() {
      sshd.kill("SIGKILL")
      rmSync(folder, { recursive: true, force: true })
    },
  }
}

import { expect, test } from "vitest"
import type { Session } from "../api/types"
import { roleDenial, roleOn } from "./roles"

const holding = (roles: Session["roles"]): Session => ({ name: "ci", owner: false, roles })

test("the higher of a project's role and the workspace's counts", () => {
  const session = holding({ "*": "editor", lab: "admin", live: "viewer" })
  expect(["lab", "live", "other", "*"].map((project) => roleOn(session, project))).toEqual([
    "admin",
    "editor",
    "editor",
    "editor",
  ])
})

test("a role on one project gives none elsewhere", () => {
  const session = holding({ lab: "admin" })
  expect(roleOn(session, "constructor")).toBeUndefined()
  expect(roleDenial(session, "viewer", "*")).toBe(
    "This needs the role viewer on the whole workspace. You have none there.",
  )
})

test("a refusal names both roles", () => {
  const session = holding({ lab: "editor" })
  expect(roleDenial(session, "editor", "lab")).toBeUndefined()
  expect(roleDenial(session, "operator", "lab")).toBe("This needs the role operator on lab. Yours is editor.")
})

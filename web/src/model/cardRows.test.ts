import { expect, test } from "vitest"
import { placementLabel } from "./cardRows"

test("a card says where its guest is, and never passes an old node off as today's", () => {
  expect(placementLabel({ kind: "on_node", node: "pve2", vmid: 102 })).toBe("102 on pve2")
  expect(placementLabel({ kind: "unreachable", node: "pve2", vmid: 102 })).toBe("cluster unreachable")
  expect(placementLabel({ kind: "not_a_guest" })).toBeUndefined()
})

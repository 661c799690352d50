import { expect, test } from "vitest"
import { createQueue } from "./queue"

test("a task starts at once in an idle queue, and otherwise after the one ahead, even if that fails", async () => {
  const queue = createQueue()
  const started: string[] = []
  const failed = queue.run(async () => {
    started.push("first")
    throw new Error("refused")
  })
  queue.run(async () => void started.push("second"))
  expect(started).toEqual(["first"])
  await expect(failed).rejects.toThrow("refused")
  await queue.settled()
  queue.run(async () => void started.push("third"))
  expect(started).toEqual(["first", "second", "third"])
})

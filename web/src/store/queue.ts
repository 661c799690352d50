/** Runs tasks one at a time, in order. A task that has none ahead of it starts before `run` returns. */
export function createQueue() {
  let last = Promise.resolve()
  let length = 0
  return {
    run(task: () => Promise<void>): Promise<void> {
      const done = length++ === 0 ? task() : last.then(task)
      const leave = () => void length--
      last = done.then(leave, leave)
      return done
    },
    /** Resolves when the tasks so far have ended. */
    settled: () => last,
  }
}

import { defineConfig } from "@playwright/test"
import { chromium, firefox } from "./e2e/browsers"

export default defineConfig({
  testDir: "e2e",
  timeout: 120_000,
  expect: { timeout: 20_000 },
  workers: 2,
  forbidOnly: true,
  reporter: "list",
  use: {
    viewport: { width: 1440, height: 900 },
    actionTimeout: 20_000,
    screenshot: "only-on-failure",
  },
  projects: [chromium, firefox],
})

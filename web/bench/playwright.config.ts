import { defineConfig } from "@playwright/test"
import { chromium } from "../e2e/browsers"
import browserTests from "../playwright.config"

export default defineConfig({
  ...browserTests,
  projects: [chromium],
  workers: 1,
  testDir: ".",
  testMatch: "*.bench.ts",
  outputDir: "../test-results/bench",
  timeout: 600_000,
  expect: { timeout: 120_000 },
  use: { ...browserTests.use, actionTimeout: 120_000 },
})

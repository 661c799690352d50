import { defineConfig } from "@playwright/test"
import browserTests from "../playwright.config"

export default defineConfig(browserTests, {
  testDir: ".",
  testMatch: "*.bench.ts",
  outputDir: "../test-results/bench",
  timeout: 600_000,
  expect: { timeout: 120_000 },
  use: { actionTimeout: 120_000 },
})

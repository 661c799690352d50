import react from "@vitejs/plugin-react"
import { defineConfig } from "vitest/config"

const server = process.env.WIREBAY_URL ?? "http://127.0.0.1:7310"

export default defineConfig({
  plugins: [react()],
  build: {
    // The content security policy allows no font in a data: URL.
    assetsInlineLimit: 0,
    // The first versions with light-dark().
    cssTarget: ["chrome123", "firefox120", "safari17.5"],
    chunkSizeWarningLimit: 1024,
    // Directives such as "use client" mean nothing to a page that is rendered only in the browser.
    rolldownOptions: { onLog: (level, log, show) => log.code !== "MODULE_LEVEL_DIRECTIVE" && show(level, log) },
    reportCompressedSize: false,
    license: { fileName: "licenses.txt" },
  },
  server: {
    // The server takes a cookie only from its own origin.
    proxy: { "/api": { target: server, ws: true, changeOrigin: true, headers: { origin: server } } },
  },
  test: { include: ["src/**/*.test.ts"] },
})

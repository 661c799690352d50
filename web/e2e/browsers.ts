import { existsSync } from "node:fs"
import { delimiter, join } from "node:path"
import type { Project } from "@playwright/test"

/** With none on `PATH`, the launch fails and names the first. Runs that need only the other browser go on. */
const onPath = (...names: [string, ...string[]]) =>
  (process.env.PATH ?? "")
    .split(delimiter)
    .flatMap((folder) => names.map((name) => join(folder, name)))
    .find(existsSync) ?? names[0]

export const chromium: Project = {
  name: "chromium",
  use: {
    permissions: ["clipboard-read", "clipboard-write"],
    launchOptions: {
      executablePath: onPath("chromium", "chromium-browser"),
      args: [
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
      ],
    },
  },
}

/** What Firefox would fetch or send by itself. */
const NO_BACKGROUND_NETWORKING = {
  // The tests name their servers by address, so whatever the rest leaves on has no host to go to.
  "network.dns.disabled": true,
  "network.proxy.type": 0,
  "network.trr.mode": 5,
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
  "app.normandy.enabled": false,
  "app.update.disabledForTesting": true,
  "extensions.update.enabled": false,
  "extensions.systemAddon.update.enabled": false,
  "media.gmp-manager.updateEnabled": false,
  "browser.region.network.url": "",
  "browser.safebrowsing.update.enabled": false,
  "dom.push.connection.enabled": false,
  "datareporting.healthreport.uploadEnabled": false,
  "datareporting.policy.dataSubmissionEnabled": false,
  "toolkit.telemetry.unified": false,
  "toolkit.telemetry.server": "",
  "services.settings.server": "data:,#remote-settings-dummy/v1",
}

/** A stock Firefox, which the `moz-firefox` channel drives by WebDriver BiDi. */
export const firefox: Project = {
  name: "firefox",
  grep: /@main/,
  use: {
    browserName: "firefox",
    channel: "moz-firefox",
    launchOptions: {
      executablePath: onPath("firefox-esr", "firefox"),
      // Firefox then aborts rather than connect to a public address, and only then heeds `services.settings.server`.
      env: { ...process.env, MOZ_DISABLE_NONLOCAL_CONNECTIONS: "1" },
      // The last stands in for Chromium's clipboard permissions.
      firefoxUserPrefs: { ...NO_BACKGROUND_NETWORKING, "dom.events.testing.asyncClipboard": true },
    },
  },
}

/**
 * For the page. Over BiDi, Playwright fills a field by assigning its `value`, and React takes an assigned value for its
 * own and calls no `onChange`. This leaves React remembering another value, as it would after real typing.
 */
export function letReactSeeFills() {
  function onInput({ isTrusted, target }: Event) {
    if (isTrusted || !(target instanceof HTMLInputElement || target instanceof HTMLTextAreaElement)) return
    const filled = target.value
    target.value = `${filled}0`
    Reflect.set(Object.getPrototypeOf(target), "value", filled, target)
  }
  addEventListener("input", onInput, true)
}

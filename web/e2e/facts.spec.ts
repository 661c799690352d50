import jsQR from "jsqr"
import { expect, test } from "./fixtures"

test("a WireGuard peer's configuration is scanned from its card", async ({ page, workspace, canvas }) => {
  const peers = "{phone: {host: 2}, gate: {host: 1, endpoint: 'vpn.example.test:51820'}}"
  workspace.write(
    "projects/p.yaml",
    `version: 1\ninstances:\n  vpn: {type: wireguard.network, args: {dir: out, peers: ${peers}}}\n`,
  )
  await page.goto((await workspace.serve()).href)
  await canvas.plan("Update")
  await canvas.apply("Update succeeded")
  await canvas.button("Open vpn").click()
  await canvas.card("vpn.config.phone").getByRole("button", { name: "Show Configuration" }).click()
  const dialog = page.getByRole("dialog", { name: "Configuration of vpn.config.phone" })
  const code = dialog.getByRole("img", { name: "Configuration as a QR code" })
  await expect(dialog).toContainText("••••••••")
  await expect(code).toBeHidden()

  await canvas.button("Reveal secrets").click()
  await canvas.showTheme("dark")
  const { pixels, width, height } = await page.evaluate(
    async (screenshot) => {
      const image = await createImageBitmap(new Blob([new Uint8Array(screenshot)]))
      const { width, height } = image
      const context = new OffscreenCanvas(width, height).getContext("2d")
      context?.drawImage(image, 0, 0)
      // As text, since an array of this length is slow to leave the page.
      return { pixels: context?.getImageData(0, 0, width, height).data.join() ?? "", width, height }
    },
    [...(await code.screenshot())],
  )
  const scanned = jsQR(Uint8ClampedArray.from(pixels.split(","), Number), width, height)
  expect(scanned?.data).toBe(workspace.read("out/phone.conf"))
  await canvas.expectAccessible()
  await canvas.button("Hide secrets").click()
  await expect(code).toBeHidden()
})

test("a fact is a link only if it is a web address, and code opens in full", async ({ page, workspace, canvas }) => {
  workspace.write(
    "library/my/module.yaml",
    `components:
  my.site:
    show:
      Address: {value: "https://example.test/a?b=c", as: link}
      Script: {value: "javascript:alert(1)", as: link}
      Command: {value: "first <b>line</b>\\nsecond line", as: code}
      Long: {value: ${"é".repeat(1500)}, as: qr}
`,
  )
  workspace.write("projects/p.yaml", "version: 1\ninstances:\n  site: {type: my.site}\n")
  await page.goto((await workspace.serve()).href)
  await canvas.plan("Update")
  await canvas.apply("Update succeeded")
  const card = canvas.card("site")
  await expect(card).toContainText("javascript:alert(1)")
  await expect(card.getByRole("link")).toHaveAttribute("href", "https://example.test/a?b=c")
  await card.getByRole("button", { name: "Show Command" }).click()
  await expect(page.getByRole("dialog").locator("pre")).toHaveText("first <b>line</b>\nsecond line")
  await canvas.button("Close").click()

  await canvas.pick("site")
  await page.getByRole("tab", { name: "Outputs" }).click()
  await page.getByRole("region", { name: "Facts" }).getByRole("button", { name: "Show Long" }).click()
  await expect(page.getByRole("dialog")).toContainText("too long for a QR code")
})

export function download(name: string, text: string) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }))
  Object.assign(document.createElement("a"), { href, download: name }).click()
  setTimeout(() => URL.revokeObjectURL(href), 60_000)
}

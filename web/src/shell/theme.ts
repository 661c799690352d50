const KEY = "wirebay.theme"
const { dataset } = document.documentElement

const system = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light")

const stored = localStorage.getItem(KEY)
if (stored) dataset.theme = stored

/** Switching back to the system's theme follows the system again. */
export function switchTheme() {
  const next = (dataset.theme ?? system()) === "dark" ? "light" : "dark"
  if (next === system()) {
    delete dataset.theme
    localStorage.removeItem(KEY)
  } else {
    dataset.theme = next
    localStorage.setItem(KEY, next)
  }
}

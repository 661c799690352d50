import "@fontsource-variable/inter"
import "@fontsource-variable/jetbrains-mono"
import "@xyflow/react/base.css"
import "./styles/tokens.css"
import "./styles/base.css"
import "./styles/controls.css"
import "./styles/surfaces.css"
import { StrictMode } from "react"
import { createRoot } from "react-dom/client"
import { App } from "./shell/App"
import { bootstrap } from "./store/session"
// Last, since it overrides the style sheets that the parts import.
import "./styles/narrow.css"

bootstrap()

const root = document.getElementById("root")
if (root) {
  createRoot(root).render(
    <StrictMode>
      <App />
    </StrictMode>,
  )
}

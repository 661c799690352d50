import { Copy, Download } from "lucide-react"
import { containsSecret, formatValue, leaves } from "../model/values"
import { copyToClipboard } from "../ui/clipboard"
import { download } from "../ui/download"
import { IconButton } from "../ui/IconButton"

const rawText = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value))

/** Lists each leaf of a value. With `output`, the output's name, each also has a download button. */
export function ValueList({ value, output }: { value: unknown; output?: string }) {
  return (
    <dl className="values">
      {leaves(value).map(([path, leaf]) => {
        const name = [output, path].filter(Boolean).join(".")
        return (
          <div key={path}>
            <dt>{path || "value"}</dt>
            <dd>
              {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
              <pre tabIndex={0}>{formatValue(leaf)}</pre>
              {!containsSecret(leaf) && (
                <IconButton icon={Copy} label={`Copy ${name}`} onClick={() => copyToClipboard(rawText(leaf))} />
              )}
              {!containsSecret(leaf) && output && (
                <IconButton icon={Download} label={`Download ${name}`} onClick={() => download(name, rawText(leaf))} />
              )}
            </dd>
          </div>
        )
      })}
    </dl>
  )
}

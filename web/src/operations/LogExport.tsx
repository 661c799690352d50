import { Copy, Download } from "lucide-react"
import { useOpenProject } from "../store/project"
import { copyToClipboard } from "../ui/clipboard"
import { download } from "../ui/download"
import { IconButton } from "../ui/IconButton"
import type { Line } from "./useLog"

type Props = { lines: Line[]; dropped: number; operation: string; of: string | undefined }

const asText = ({ time, key, resource, plain }: Line) => `${time} ${resource ? `${key}/${resource}` : key}: ${plain}\n`

/** Copy and download buttons. The log is virtualized, so selecting its text would take only the visible rows. */
export function LogExport({ lines, dropped, operation, of }: Props) {
  const { name: project } = useOpenProject()
  const text = () => (dropped > 0 ? `(${dropped} earlier lines are left out)\n` : "") + lines.map(asText).join("")
  const file = `${[project, of, operation].filter(Boolean).join("-")}.log`
  const disabled = lines.length === 0
  return (
    <>
      <IconButton icon={Copy} label="Copy the log" disabled={disabled} onClick={() => copyToClipboard(text())} />
      <IconButton icon={Download} label="Download the log" disabled={disabled} onClick={() => download(file, text())} />
    </>
  )
}

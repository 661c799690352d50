import { FileDown } from "lucide-react"
import { api } from "../api/client"
import type { Plans } from "../api/types"
import { notifyError } from "../store/toasts"
import { download } from "../ui/download"
import { IconButton } from "../ui/IconButton"

/** Downloads plans as a comment for a pull request. */
export function MarkdownButton({ plans }: { plans: Plans | undefined }) {
  const save = () => plans && api.markdown(plans).then(({ text }) => download("plan.md", text), notifyError)
  return <IconButton icon={FileDown} label="Download as Markdown" disabled={!plans} onClick={save} />
}

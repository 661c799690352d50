import { useEffect, useState } from "react"
import { api } from "../../api/client"
import { loadLibrary } from "../../store/library"
import { notify } from "../../store/toasts"
import { ErrorCallout } from "../../ui/Callout"
import { Modal } from "../../ui/Modal"
import { useFetched } from "../../ui/useFetched"
import { closeDialogAndRefocus, openDialog, useDialogStore } from "./store"

const FIELDS = [
  ["plugin", "Plugin", "Such as hashicorp/aws"],
  ["version", "Version", "Optional, such as ~> 6.0"],
  ["name", "First word of its types", "Optional. By default, the plugin's name"],
] as const

const POLL_MS = 400
const megabytes = (bytes: number) => (bytes / 1e6).toFixed(1)

export function AddPluginDialog() {
  const [typed, setTyped] = useState({ plugin: "", version: "", name: "" })
  const [error, setError] = useState<unknown>()
  const [adding, setAdding] = useState(false)
  const [polls, setPolls] = useState(0)
  const { data } = useFetched(api.plugins, polls)
  // Each answer asks for the next, so a slow server gets no pile of requests.
  // biome-ignore lint/correctness/useExhaustiveDependencies: see above
  useEffect(() => {
    const timer = adding ? setTimeout(() => setPolls((n) => n + 1), POLL_MS) : undefined
    return () => clearTimeout(timer)
  }, [adding, data])

  async function add() {
    const [plugin, version, name] = [typed.plugin.trim(), typed.version.trim(), typed.name.trim()]
    const added = await api.addPlugin({ plugin, version: version || undefined, name: name || undefined })
    if (added.warning) notify(added.warning)
    await loadLibrary()
    const search = `${added.name}.`
    if (useDialogStore.getState().dialog?.kind === "plugin") openDialog({ kind: "palette", search })
  }

  const added = data?.plugins.filter(({ name }) => name) ?? []
  const download = data?.downloads[0]
  return (
    <Modal title="Add a plugin" onClose={closeDialogAndRefocus}>
      <form
        onSubmit={(event) => {
          event.preventDefault()
          setAdding(true)
          setError(undefined)
          add()
            .catch(setError)
            .finally(() => setAdding(false))
        }}
      >
        <div className="modal-body">
          <p className="muted">
            Each resource type of an OpenTofu or Terraform provider becomes a component. A plugin is a program, and runs
            with the server's rights.
          </p>
          {FIELDS.map(([field, label, placeholder]) => (
            <label key={field} className="labelled">
              {label}
              <input
                className="input"
                required={field === "plugin"}
                readOnly={adding}
                autoComplete="off"
                spellCheck={false}
                placeholder={placeholder}
                value={typed[field]}
                onChange={(event) => setTyped({ ...typed, [field]: event.target.value })}
              />
            </label>
          ))}
          {added.length > 0 && (
            <p className="muted">Added: {added.map(({ plugin, version }) => `${plugin} ${version}`).join(", ")}.</p>
          )}
          {adding && (
            <label className="labelled plugin-progress">
              {download ? `Downloading ${download.plugin}: ${megabytes(download.done)}` : "Getting the plugin…"}
              {download && (download.total ? ` of ${megabytes(download.total)} MB` : " MB")}
              <progress value={download?.total ? download.done / download.total : undefined} />
            </label>
          )}
          {error !== undefined && <ErrorCallout error={error} />}
        </div>
        <div className="modal-foot">
          <button type="button" className="button" onClick={closeDialogAndRefocus}>
            {adding ? "Close" : "Cancel"}
          </button>
          <button type="submit" className="button primary" disabled={adding}>
            Add plugin
          </button>
        </div>
      </form>
    </Modal>
  )
}

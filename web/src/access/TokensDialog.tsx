import { Check, Copy, Plus } from "lucide-react"
import { useState } from "react"
import { api } from "../api/client"
import type { CreatedToken, Token } from "../api/types"
import { notifyError } from "../store/toasts"
import { useWorkspace } from "../store/workspace"
import { Callout, ErrorCallout } from "../ui/Callout"
import { ConfirmDialog } from "../ui/ConfirmDialog"
import { copyToClipboard } from "../ui/clipboard"
import { Modal } from "../ui/Modal"
import { useFetched } from "../ui/useFetched"
import { Grants } from "./Grants"
import { NewTokenForm } from "./NewTokenForm"

function Secret({ token, onDone }: { token: CreatedToken; onDone: () => void }) {
  const [copied, setCopied] = useState(false)
  return (
    <>
      <div className="modal-body">
        <Grants {...token} />
        <div className="row">
          <input
            className="input token-secret"
            aria-label="The new token"
            readOnly
            // biome-ignore lint/a11y/noAutofocus: the form that had the focus has just made way for this
            autoFocus
            value={token.secret}
            onFocus={({ target }) => target.select()}
          />
          <button type="button" className="button" onClick={() => copyToClipboard(token.secret).then(setCopied)}>
            {copied ? <Check /> : <Copy />} {copied ? "Copied" : "Copy"}
          </button>
        </div>
        <Callout tone="warn">Copy it now. Wirebay keeps only its hash, and cannot show it again.</Callout>
      </div>
      <div className="modal-foot">
        <button type="button" className="button primary" onClick={onDone}>
          Done
        </button>
      </div>
    </>
  )
}

function Row({ token, onRevoked }: { token: Token; onRevoked: () => void }) {
  const { name, createdAt, createdBy, runner } = token
  const mine = useWorkspace(({ me }) => me?.name === name)
  const [asking, setAsking] = useState(false)
  const loss = runner ? `The runner ${runner} is cut off at once.` : "Whoever holds it is signed out at once."
  return (
    <tr>
      <th scope="row">
        {name}{" "}
        {mine && (
          <span className="badge" data-tone="busy">
            you
          </span>
        )}
      </th>
      <td>
        <Grants {...token} />
      </td>
      <td className="muted">
        {new Date(createdAt).toLocaleDateString(undefined, { dateStyle: "medium" })} by {createdBy}
      </td>
      <td>
        <button
          type="button"
          className="button quiet danger"
          aria-label={`Revoke ${name}`}
          onClick={() => setAsking(true)}
        >
          Revoke…
        </button>
        {asking && (
          <ConfirmDialog
            action="Revoke"
            subject={name}
            onConfirm={() => api.revokeToken(name).catch(notifyError).then(onRevoked)}
            onClose={() => setAsking(false)}
          >
            {mine ? "You are signed in with this token, and will be signed out at once." : loss}
          </ConfirmDialog>
        )}
      </td>
    </tr>
  )
}

function List({ onNew }: { onNew: () => void }) {
  const [revoked, setRevoked] = useState(0)
  const { data: tokens, error } = useFetched(api.tokens, revoked)
  return (
    <>
      <div className="modal-body">
        {error !== undefined && <ErrorCallout error={error} />}
        {tokens?.length === 0 && (
          <p className="empty-message">No token has a name yet. Give each person, script and runner one of its own.</p>
        )}
        {tokens && tokens.length > 0 && (
          <table className="data-table tokens" aria-label="Tokens">
            <thead>
              <tr>
                <th>Name</th>
                <th>Opens</th>
                <th>Created</th>
                <td />
              </tr>
            </thead>
            <tbody>
              {tokens.map((token) => (
                <Row key={token.name} token={token} onRevoked={() => setRevoked((n) => n + 1)} />
              ))}
            </tbody>
          </table>
        )}
      </div>
      <div className="modal-foot">
        <button type="button" className="button primary" onClick={onNew}>
          <Plus /> New token
        </button>
      </div>
    </>
  )
}

export function TokensDialog({ onClose }: { onClose: () => void }) {
  const [view, setView] = useState<"list" | "new" | CreatedToken>("list")
  const back = () => setView("list")
  if (view === "list") {
    return (
      <Modal title="Tokens" variant="wide" onClose={onClose}>
        <List onNew={() => setView("new")} />
      </Modal>
    )
  }
  // A stray click must not take away a secret that is shown once.
  return (
    <Modal title={view === "new" ? "New token" : `The token of ${view.name}`} ignoreOutsideClick onClose={back}>
      {view === "new" ? <NewTokenForm onCreated={setView} onCancel={back} /> : <Secret token={view} onDone={back} />}
    </Modal>
  )
}

import { KeyRound } from "lucide-react"
import { EmptyState } from "../shell/EmptyState"
import { signIn } from "../store/session"
import { Callout } from "../ui/Callout"
import { PromptForm } from "../ui/PromptForm"

/** `why` is set if the session was revoked or expired, or the sign-in link was bad. */
export const SignIn = ({ why }: { why: string | undefined }) => (
  <main className="stage">
    <EmptyState icon={KeyRound} title="Sign in to Wirebay">
      {why ? (
        <div role="status">
          <Callout tone="warn">{why}</Callout>
        </div>
      ) : (
        <p>
          Paste the token that an admin gave you. On a server of your own, open the link that <code>wirebay serve</code>{" "}
          printed, or take the token from <code>.wirebay/server.json</code>.
        </p>
      )}
      <PromptForm label="Token" action="Sign in" type="password" onSubmit={(token) => signIn(token.trim())} />
    </EmptyState>
  </main>
)

import { useCallback, useState } from "react"
import { api } from "../api/client"
import type { Problem, SecretSpec } from "../api/types"
import { CollapsibleFields } from "../form/CollapsibleFields"
import { problemsAt } from "../form/FieldProblems"
import { getOwn } from "../model/json"
import { fieldPath } from "../model/paths"
import { useOpenProject, useProject } from "../store/project"
import { ErrorCallout } from "../ui/Callout"
import { useFetched } from "../ui/useFetched"
import { SecretField, type Sources } from "./SecretField"

const COLLAPSE_ABOVE = 6

type Props = { id: string; specs: Record<string, SecretSpec>; sources: Sources; problems: Problem[] }

function SecretFields({ id, specs, sources, problems }: Props) {
  const { name: project, settled } = useOpenProject()
  const changes = useProject((state) => `${state.snapshots} ${state.secretChanges}`)
  const [writes, setWrites] = useState(0)
  const fetch = useCallback(() => settled().then(() => api.secrets(project, id)), [project, id, settled])
  const { data: stored, error } = useFetched(fetch, `${writes} ${changes}`)
  return (
    <section>
      <h3>Secrets</h3>
      {error !== undefined && <ErrorCallout error={error} />}
      <CollapsibleFields
        label="Secrets"
        collapseAbove={COLLAPSE_ABOVE}
        entries={Object.entries(specs).map(([name, spec]) => ({
          name,
          about: spec.description,
          important:
            !spec.optional ||
            Boolean(stored?.includes(name) || getOwn(sources, name)) ||
            problemsAt(problems, fieldPath("secrets", name)).length > 0,
          node: (
            <SecretField
              {...{ id, name, spec }}
              stored={stored ? (stored.includes(name) ? "set" : "unset") : error ? "unreadable" : "loading"}
              source={getOwn(sources, name)}
              problems={problemsAt(problems, fieldPath("secrets", name))}
              onSaved={() => setWrites((n) => n + 1)}
            />
          ),
        }))}
      />
    </section>
  )
}

/** Write-only: the server tells which secrets are set, and never what they are. */
export const Secrets = (props: Props) => Object.keys(props.specs).length > 0 && <SecretFields {...props} />

import { ReadOnlyContext } from "../form/contexts"
import { DraftInput } from "../form/DraftInput"
import { getOwn } from "../model/json"
import { shownOutputs } from "../model/library"
import { useHasRole } from "../store/permissions"
import { useOpenProject } from "../store/project"
import type { ComponentFormProps } from "./Args"

function parseProjects(text: string): string[] | "*" | null {
  const names = [...new Set(text.split(/[\s,]+/).filter(Boolean))]
  const bad = names.find((name) => !/^([\w-]{1,64}|\*)$/.test(name))
  if (bad) throw new Error(`“${bad}” cannot name a project. Write names with commas between them, or * for all.`)
  return names.includes("*") ? "*" : names.length > 0 ? names : null
}

/** Which other projects may wire to each output. Anyone but an admin sees only the outputs that are shared. */
export function Share({ instance: { id, share }, component }: ComponentFormProps) {
  const { edit } = useOpenProject()
  const mayShare = useHasRole("admin")
  const shared = Object.keys(share ?? {})
  const outputs = mayShare ? [...new Set([...shownOutputs(component).map(([name]) => name), ...shared])] : shared
  if (outputs.length === 0) return null
  function set(output: string, text: string) {
    const projects = parseProjects(text)
    const isLast = projects === null && shared.every((name) => name === output)
    edit({ [id]: { share: isLast ? null : { [output]: projects } } })
  }
  return (
    <ReadOnlyContext value={!mayShare}>
      <section>
        <h3>Sharing</h3>
        {outputs.map((output) => (
          <div key={output} className="field">
            <div className="field-head">
              <label htmlFor={`share-${output}`}>Share {output} with</label>
            </div>
            <DraftInput
              id={`share-${output}`}
              value={[getOwn(share, output) ?? []].flat().join(", ")}
              placeholder="No other project"
              onCommit={(text: string) => set(output, text)}
            />
          </div>
        ))}
        <p className="field-notes">
          {mayShare
            ? "Project names, or * for all. They get the whole value, secrets included."
            : "Changing this needs the role admin."}
        </p>
      </section>
    </ReadOnlyContext>
  )
}

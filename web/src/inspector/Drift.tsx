import type { InstanceState } from "../api/types"
import { longTexts } from "../model/diff"
import { formatValue } from "../model/values"
import { TextDiff } from "../ui/TextDiff"

type Changes = NonNullable<InstanceState["outdated"][number]["changes"]>

/** Applied values beside those that a refresh found, field by field. Long text is shown as a diff. */
export function Drift({ changes }: { changes: Changes }) {
  const short = changes.filter((change) => !longTexts(change))
  return (
    <>
      {short.length > 0 && (
        <table className="drift" aria-label="Drift">
          <thead>
            <tr>
              <th>Field</th>
              <th>Applied</th>
              <th>Found</th>
            </tr>
          </thead>
          <tbody>
            {short.map(({ path, before, after }) => (
              <tr key={path}>
                <th scope="row">{path}</th>
                <td>{formatValue(before)}</td>
                <td>{formatValue(after)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
      {changes.map((change) => {
        const texts = longTexts(change)
        return (
          texts && (
            <figure key={change.path} className="drift-text" aria-label={`Drift in ${change.path}`}>
              <figcaption>
                {change.path} <span className="muted">− applied, + found</span>
              </figcaption>
              <TextDiff {...texts} />
            </figure>
          )
        )
      })}
    </>
  )
}

import { stripAnsi } from "../model/log"

/** A message of the server's or a module's, with what it puts between backticks set as code. All of it stays text. */
export const InlineCodeText = ({ text }: { text: string }) =>
  // History may hold errors with terminal codes.
  [
    ...stripAnsi(text)
      .split(/`([^`\n]+)`/)
      .entries(),
  ].map(([at, part]) =>
    at % 2 ? (
      <code key={at} className="inline-code">
        {part}
      </code>
    ) : (
      part
    ),
  )

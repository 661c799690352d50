import { stripAnsi } from "../model/log"

/** Renders a message with its `backticked` parts as code. It is never parsed as HTML. */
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

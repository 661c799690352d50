import { type NodeProps, NodeResizer, useViewportStore, ViewportPortal } from "@xyflow/react"
import { type FocusEvent, type KeyboardEvent, memo, type ReactNode } from "react"
import { IsCurrentContext } from "../../form/contexts"
import { DraftInput } from "../../form/DraftInput"
import { ANNOTATION_KINDS, annotationNodeId, MIN_ANNOTATION_SIZE } from "../../model/annotations"
import { type AnnotationNode, useCanvasStore } from "../../store/canvas"
import { useHasRole } from "../../store/permissions"
import { useOpenProject } from "../../store/project"
import { selectedCardIds } from "../../store/selection"
import { selectedAnnotations } from "./nodes"
import "./annotations.css"

type Props = { data: AnnotationNode["data"] }

function TextEditor({ data: { section, id, text } }: Props) {
  const { store, edit } = useOpenProject()
  const multiline = section === "notes"

  // Leaving the field saves it. Escape does too, as on other whiteboards, where nobody expects it to drop a long note.
  function onKeyDown(event: KeyboardEvent) {
    const { key, ctrlKey, metaKey, target, currentTarget } = event
    const submits = key === "Enter" && (!multiline || ctrlKey || metaKey) && !(target instanceof HTMLButtonElement)
    if (event.nativeEvent.isComposing || !(submits || key === "Escape")) return
    event.preventDefault()
    event.stopPropagation()
    currentTarget.closest<HTMLElement>(".react-flow__node")?.focus({ preventScroll: true })
  }

  // The editor stays open while another window has the focus, and while a conflict is unresolved.
  function onBlur({ currentTarget: editor }: FocusEvent) {
    if (editor.contains(document.activeElement) || editor.querySelector(".field-conflict")) return
    useCanvasStore.setState(({ editingText }) =>
      editingText === annotationNodeId(section, id) ? { editingText: undefined } : {},
    )
  }

  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: these are the events of the field in it
    <div className="field annotation-editor nodrag nopan nokey" onKeyDownCapture={onKeyDown} onBlur={onBlur}>
      <IsCurrentContext value={() => store.getState()[section].has(id)}>
        <DraftInput
          autoFocus
          onFocus={({ currentTarget: field }) =>
            field.setSelectionRange(multiline ? field.value.length : 0, field.value.length)
          }
          aria-label={multiline ? "Text of the note" : "Title of the frame"}
          placeholder={multiline ? "Write a note…" : "Name the frame…"}
          multiline={multiline}
          value={text}
          onCommit={(text) => edit({}, { [section]: { [id]: { text } } })}
        />
      </IsCurrentContext>
    </div>
  )
}

/** Scales against the zoom, so that the title stays readable when zoomed out. */
function FrameTitle({ children }: { children: ReactNode }) {
  const scale = useViewportStore(({ transform: [, , zoom] }) => Math.max(1, 1 / zoom))
  return (
    <div className="frame-title" style={{ fontSize: `calc(var(--text-md) * ${scale})` }}>
      {children}
    </div>
  )
}

const Body = memo(function Body({ data, selected }: Props & { selected: boolean }) {
  const { section, id, text, color } = data
  const node = annotationNodeId(section, id)
  const mayEdit = useHasRole("editor")
  const editingText = useCanvasStore((canvas) => canvas.editingText === node) && mayEdit
  const alone = useCanvasStore(
    (canvas) => selected && selectedCardIds(canvas).length + selectedAnnotations(canvas).length === 1,
  )
  const content = editingText ? (
    <TextEditor data={data} />
  ) : (
    <p data-blank={!text}>{text || ANNOTATION_KINDS[section].placeholder}</p>
  )
  return (
    <>
      {/* biome-ignore lint/a11y/noStaticElementInteractions: Enter does the same */}
      <div
        className={section === "frames" ? "frame" : "note"}
        data-color={color}
        onDoubleClick={mayEdit ? () => useCanvasStore.setState({ editingText: node }) : undefined}
      >
        {section === "frames" ? <FrameTitle>{content}</FrameTitle> : content}
      </div>
      <NodeResizer
        isVisible={alone && mayEdit}
        minWidth={MIN_ANNOTATION_SIZE.width}
        minHeight={MIN_ANNOTATION_SIZE.height}
      />
    </>
  )
})

/** The node of a frame or a note. React Flow renders it at every step of a drag, so its body is memoized. */
export function Annotation({ data, selected, positionAbsoluteX: x, positionAbsoluteY: y }: NodeProps<AnnotationNode>) {
  return (
    <>
      <Body data={data} selected={selected} />
      {data.section === "frames" && (
        <ViewportPortal>
          <div className="frame-fill" data-color={data.color} style={{ ...data.size, translate: `${x}px ${y}px` }} />
        </ViewportPortal>
      )}
    </>
  )
}

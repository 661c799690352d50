import { Frame, StickyNote } from "lucide-react"
import { ANNOTATION_KINDS } from "../../model/annotations"
import { instanceStatus } from "../../model/status"
import { useCanvasStore } from "../../store/canvas"
import { useLibrary } from "../../store/library"
import { useProject } from "../../store/project"
import { ComponentIcon } from "../../ui/ComponentIcon"
import { Status } from "../../ui/Status"
import { goToAnnotation, goToInstance } from "../commands/navigate"
import { useCanvasContext } from "../context"
import { type Choice, Picker } from "./Picker"

export function FindDialog() {
  const context = useCanvasContext()
  const { components } = useLibrary()
  const instances = useProject((project) => project.instances)
  const states = useProject((project) => project.states)
  const choices = [...new Set([...(instances?.keys() ?? []), ...states.keys()])].map((key): Choice => {
    const state = states.get(key)
    const { name, type } = instances?.get(key) ?? state ?? {}
    return {
      key,
      group: state?.parentKey ? "Children" : "Instances",
      icon: <ComponentIcon component={components.get(type ?? "")} />,
      title: name ?? key,
      about: type,
      code: key,
      aside: <Status {...instanceStatus(state)} />,
      pick: () => goToInstance(context, key),
    }
  })
  const annotations = useCanvasStore((canvas) => canvas.annotations).map(({ id, data: { section, text } }): Choice => {
    const [first, ...rest] = text.trim().split("\n")
    return {
      key: id,
      group: `${ANNOTATION_KINDS[section].name}s`,
      icon: section === "frames" ? <Frame /> : <StickyNote />,
      title: first || ANNOTATION_KINDS[section].placeholder,
      about: rest.join(" "),
      pick: () => goToAnnotation(context, id),
    }
  })
  return (
    <Picker
      title="Find an instance"
      placeholder="Find by name, id, type or text…"
      empty="No instance matches."
      choices={[...choices, ...annotations]}
    />
  )
}

import { Plug } from "lucide-react"
import type { Component, Position } from "../../api/types"
import { bestMatchingPort, type Port } from "../../model/wires"
import { useLibrary } from "../../store/library"
import { permissionDenial } from "../../store/permissions"
import { ComponentIcon } from "../../ui/ComponentIcon"
import { addCard } from "../commands/addCard"
import { commandDenial, passesEditGuard } from "../commands/command"
import { formatShortcut } from "../commands/keys"
import { ALL_COMMANDS } from "../commands/table"
import { type CanvasContext, instancesOf, useCanvasContext } from "../context"
import { type Choice, Picker } from "./Picker"
import { openDialog } from "./store"

const ADD_PLUGIN: Choice = {
  key: "add a plugin",
  group: "Commands",
  icon: <Plug />,
  title: "Add a plugin…",
  about: "Any OpenTofu or Terraform provider, with a component for each resource type",
  pick: () => openDialog({ kind: "plugin" }),
}

const commandChoices = (context: CanvasContext): Choice[] =>
  ALL_COMMANDS.flatMap((command) => {
    const { title, keys, icon: Icon, when, run } = command
    if (!Icon || !passesEditGuard(command) || commandDenial(command) || when?.(context) === false) return []
    const aside = <kbd key={title}>{formatShortcut(keys[0])}</kbd>
    return { key: title, group: "Commands", icon: <Icon />, title, aside, pick: () => run(context, {}) }
  })

/** The components and the commands, or with `start` the components that can be wired to that port. */
export function CommandPalette({ start, at, search }: { start?: Port; at?: Position; search?: string }) {
  const context = useCanvasContext()
  const library = useLibrary()
  const choice = (component: Component): Choice => ({
    key: component.type,
    group: component.category ?? "Other",
    icon: <ComponentIcon component={component} />,
    title: component.title,
    about: component.description,
    code: component.type,
    lowPriority: Boolean(component.plugin) && "provider" in component.inputs,
    pick: () => addCard(context, component, start, at),
  })
  const components = [...library.components.values()]
  if (permissionDenial("editor")) {
    return (
      <Picker
        title="Run a command"
        placeholder="Search commands…"
        empty="No command matches."
        choices={commandChoices(context)}
      />
    )
  }
  if (!start) {
    return (
      <Picker
        title="Add a component"
        placeholder="Search components and commands…"
        empty="No component matches. Add a plugin, or write your own in library/NAME/module.yaml."
        start={search}
        choices={[
          ...components.map(choice).sort((a, b) => a.group.localeCompare(b.group)),
          ...(permissionDenial("admin*") ? [] : [ADD_PLUGIN]),
          ...commandChoices(context),
        ]}
      />
    )
  }
  const verb = start.side === "outputs" ? "take" : "give"
  const offers = components.flatMap((component) => {
    const port = bestMatchingPort(library, instancesOf(context), start, component)
    return port ? { ...choice(component), group: port.exact ? "Made for it" : "Also fit" } : []
  })
  return (
    <Picker
      title="Add a wired component"
      placeholder={`Components that ${verb} “${start.name}”…`}
      empty={`No such component can ${verb} “${start.name}”.`}
      choices={offers.sort((a, b) => b.group.localeCompare(a.group))}
    />
  )
}

import { useReactFlow } from "@xyflow/react"
import { Command } from "cmdk"
import { Search } from "lucide-react"
import type { Component } from "../api/types"
import { freeId } from "../model/blueprint"
import { groupBy } from "../model/group"
import { CARD_WIDTH, freeSpot } from "../model/layout"
import { closeDialog, select, useBoard } from "../store/board"
import { useOpenProject } from "../store/project"
import { useLibrary } from "../store/workspace"
import { ComponentIcon } from "../ui/ComponentIcon"
import { Modal } from "../ui/Modal"
import { cardHeight } from "./drawing"
import "./palette.css"

/** Every word must be there. A match in the type or the title comes before one in the description. */
function score(type: string, search: string, [title = "", ...rest]: string[] = []): number {
  const words = search.toLowerCase().split(/\s+/)
  const has = (...texts: string[]) => words.every((word) => texts.join(" ").toLowerCase().includes(word))
  if ([type, title].some((name) => name.toLowerCase() === search.toLowerCase())) return 1
  if (has(type, title)) return 0.7
  return has(type, title, ...rest) ? 0.3 : 0
}

export function Palette() {
  const { store, edit } = useOpenProject()
  const flow = useReactFlow()
  const components = [...useLibrary().components.values()]
  const groups = [...groupBy(components, (component) => component.category ?? "Other")]

  function add(component: Component) {
    const { instances, states } = store.getState()
    const id = freeId(component.type, (taken) => instances?.has(taken) || states.has(taken))
    const height = cardHeight(component)
    const middle = flow.screenToFlowPosition({ x: innerWidth / 2, y: innerHeight / 2 })
    const wanted = { x: Math.round(middle.x - CARD_WIDTH / 2), y: Math.round(middle.y - height / 2) }
    const boxes = useBoard.getState().nodes.map((node) => ({ ...node, height: node.measured?.height ?? height }))
    const { x, y } = freeSpot(wanted, height, boxes)
    edit({ [id]: { type: component.type, position: { x, y: Math.round(y) } } })
    select(id)
    closeDialog()
    if (y !== wanted.y) flow.setCenter(x + CARD_WIDTH / 2, y + height / 2, { zoom: flow.getZoom() })
  }

  return (
    <Modal title="Add a component" look="palette" onClose={closeDialog}>
      <Command label="Search components" filter={score} loop>
        <div className="palette-search">
          <Search />
          <Command.Input placeholder="Search components…" />
          <kbd>Esc</kbd>
        </div>
        <Command.List label="Components">
          <Command.Empty>No component matches. Your own go in library/NAME/module.yaml.</Command.Empty>
          {groups
            .sort(([a], [b]) => a.localeCompare(b))
            .map(([category, members]) => (
              <Command.Group key={category} heading={category}>
                {members.map((component) => (
                  <Command.Item
                    key={component.type}
                    value={component.type}
                    keywords={[component.title, category, component.description ?? ""]}
                    onSelect={() => add(component)}
                  >
                    <ComponentIcon component={component} />
                    <div className="titles">
                      <strong className="clip">{component.title}</strong>
                      <span className="clip">{component.description}</span>
                    </div>
                    <code>{component.type}</code>
                  </Command.Item>
                ))}
              </Command.Group>
            ))}
        </Command.List>
      </Command>
    </Modal>
  )
}

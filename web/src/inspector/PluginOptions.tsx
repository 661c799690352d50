import type { Component, Instance, Problem } from "../api/types"
import { Field } from "../form/Field"
import { problemsAt } from "../form/FieldProblems"
import type { JsonObject } from "../model/json"
import { useOpenProject } from "../store/project"

type Option = {
  key: "retain" | "ignoreChanges" | "replace" | "mark" | "parallelism"
  label: string
  /** The kind of plugin's card that takes it. */
  card: "resource" | "provider"
  schema: JsonObject
  /** What the blueprint gets for the field's value. Undefined takes the key out. */
  serialize?: (value: unknown) => unknown
}

const OPTIONS: Option[] = [
  {
    key: "retain",
    label: "Retain",
    card: "resource",
    schema: { type: "boolean", description: "A delete forgets the object and leaves it standing." },
    serialize: (value) => value || undefined,
  },
  {
    key: "ignoreChanges",
    label: "Ignore changes",
    card: "resource",
    schema: {
      type: "array",
      items: { type: "string", examples: ["tags.owner"] },
      description: "Attribute paths to leave alone once the object exists.",
    },
  },
  {
    key: "replace",
    label: "Replacement order",
    card: "resource",
    schema: {
      enum: ["delete-first", "create-first"],
      default: "delete-first",
      description: "With `create-first`, both objects exist for a while.",
    },
  },
  {
    key: "mark",
    label: "Ownership mark",
    card: "resource",
    schema: {
      type: "string",
      description: "The path of the map that gets it, `true` for `tags`, or `false` for none.",
    },
    serialize: (value) => (value === "true" || value === "false" ? value === "true" : value),
  },
  {
    key: "parallelism",
    label: "Parallelism",
    card: "provider",
    schema: {
      type: "integer",
      description: "How many writes it gets at once. By default 10, and no limit for a local plugin.",
    },
  },
]

/** The options that the component takes, and any other that is set, so that it can be removed. */
function optionsOf(instance: Instance, component: Component): Option[] {
  const card = component.plugin && (component.type.endsWith(".provider") ? "provider" : "resource")
  return OPTIONS.filter((option) => option.card === card || instance[option.key] != null)
}

/** The paths whose problems are shown at an option's field. */
export const optionPaths = (instance: Instance, component: Component) =>
  optionsOf(instance, component).map(({ key }) => key)

type Props = { instance: Instance; component: Component; problems: Problem[] }

export function PluginOptions({ instance, component, problems }: Props) {
  const { edit } = useOpenProject()
  return optionsOf(instance, component).map(({ key, label, schema, serialize }) => (
    <Field
      key={key}
      label={label}
      path={key}
      schema={schema}
      value={instance[key]}
      problems={problemsAt(problems, key)}
      onChange={(value) => edit({ [instance.id]: { [key]: (serialize ? serialize(value) : value) ?? null } })}
    />
  ))
}

import * as Tabs from "@radix-ui/react-tabs"
import { ArrowLeft, Eye, Maximize2, Trash2, X } from "lucide-react"
import { useState } from "react"
import type { Component } from "../api/types"
import { removeCards } from "../canvas/commands/clipboard"
import { usePanToCard } from "../canvas/usePanToCard"
import { IsCurrentContext, ReadOnlyContext } from "../form/DraftInput"
import { instanceStatus } from "../model/status"
import { isWithin } from "../model/values"
import { LogsTab } from "../operations/LogsTab"
import { selectInstance } from "../store/canvas"
import { openComposite } from "../store/composite"
import { useOrphan } from "../store/orphans"
import { useHasRole } from "../store/permissions"
import { useInstance, useInstanceState, useOpenProject } from "../store/project"
import { useComponent } from "../store/workspace"
import { Callout, ProblemText, problemKey } from "../ui/Callout"
import { ComponentIcon } from "../ui/ComponentIcon"
import { IconButton } from "../ui/IconButton"
import { InlineCodeText } from "../ui/InlineCodeText"
import { Status } from "../ui/Status"
import { Args, formPaths, Inputs } from "./Args"
import { Children } from "./Children"
import { ChildSettings } from "./ChildSettings"
import { ImpactCallout } from "./ImpactCallout"
import { DependsOnField, IdField, NameField } from "./InstanceFields"
import { MovedFromField } from "./MovedFromField"
import { OrphanCallout } from "./OrphanCallout"
import { OutdatedReasons } from "./OutdatedReasons"
import { OutputsTab, ResourcesTab } from "./OutputsTab"
import { optionPaths, PluginOptions } from "./PluginOptions"
import { BlockedCallout, RunnerField, useBlockingRunners } from "./RunnerField"
import { Secrets } from "./Secrets"
import "./inspector.css"

function SettingsTab({ id, component }: { id: string; component: Component | undefined }) {
  const project = useOpenProject()
  const { store, edit } = project
  const instance = useInstance(id)
  const state = useInstanceState(id)
  const readOnly = !useHasRole("editor")
  const blockers = useBlockingRunners(id)
  const problems = state?.problems ?? []
  const form = instance && component && !component.stub && { instance, component, problems }
  const paths = form ? [...formPaths(instance, component), ...optionPaths(instance, component)] : []
  const elsewhere = problems.filter(({ field }) => !paths.some((path) => isWithin(field ?? "", path)))
  return (
    <IsCurrentContext value={() => store.getState().instances?.has(id) ?? false}>
      <ReadOnlyContext value={readOnly}>
        {blockers && <BlockedCallout id={id} runners={blockers} />}
        {state?.error && !state.blockedBy && <Callout tone="bad">{state.error}</Callout>}
        {state?.orphaned && <OrphanCallout id={id} />}
        {elsewhere.map((problem) => (
          <Callout key={problemKey(problem)} tone={problem.severity === "error" ? "bad" : "warn"}>
            <ProblemText problem={problem} />
          </Callout>
        ))}
        <ImpactCallout id={id} />
        <OutdatedReasons state={state} />
        {component?.description && (
          <p className="muted">
            <InlineCodeText text={component.description} />
          </p>
        )}
        {readOnly && (
          <p className="row read-only-note">
            <Eye /> View only. Editing needs the role editor.
          </p>
        )}
        {instance && <NameField instance={instance} />}
        {component?.stub && <p className="muted">Loading its form…</p>}
        {form && <Args {...form} />}
        {form && <Secrets id={id} specs={component.secrets} sources={instance.secretsFrom} problems={problems} />}
        {component && state?.parentKey && !state.orphaned && (
          <ChildSettings id={id} parent={state.parentKey} component={component} />
        )}
        {form && <Inputs {...form} />}
        {component?.kind === "composite" && (
          <section>
            <h3>Children</h3>
            <Children parent={id} />
            {!state?.orphaned && (
              <button type="button" className="button" onClick={() => openComposite(id)}>
                <Maximize2 /> Open on the canvas
              </button>
            )}
          </section>
        )}
        {instance && (
          <section>
            <h3>Instance</h3>
            <IdField instance={instance} />
            <MovedFromField instance={instance} />
            <DependsOnField instance={instance} />
            <RunnerField instance={instance} />
            <div className="field" data-control="boolean">
              <div className="field-head">
                <label htmlFor="instance-protect">Protect</label>
              </div>
              <input
                id="instance-protect"
                type="checkbox"
                className="switch"
                disabled={readOnly}
                checked={instance.protect ?? false}
                onChange={() => edit({ [id]: { protect: instance.protect ? null : true } })}
              />
              <p className="field-notes">Refuses any operation that would delete or replace it.</p>
            </div>
            {form && <PluginOptions {...form} />}
            {!readOnly && (
              <button type="button" className="button danger" onClick={() => removeCards(project, [id])}>
                <Trash2 /> Remove from the blueprint
              </button>
            )}
          </section>
        )}
      </ReadOnlyContext>
    </IsCurrentContext>
  )
}

export function Inspector({ id }: { id: string }) {
  const instance = useInstance(id)
  const state = useInstanceState(id)
  const orphan = useOrphan(id)
  const type = instance?.type ?? state?.type ?? ""
  const component = useComponent(type)
  const [tab, setTab] = useState("Settings")
  usePanToCard(id)
  const parent = state?.parentKey
  const panes = {
    Settings: <SettingsTab id={id} component={component} />,
    Outputs: <OutputsTab id={id} />,
    Resources: component?.kind === "composite" ? <Children parent={id} /> : <ResourcesTab id={id} />,
    Logs: <LogsTab of={id} />,
  }
  return (
    // `nokey` keeps Delete from removing the card while the focus is in here.
    <aside className="inspector floating nokey" aria-label="Inspector">
      <header>
        {parent && <IconButton icon={ArrowLeft} label={`Back to ${parent}`} onClick={() => selectInstance(parent)} />}
        <ComponentIcon component={component} />
        <div className="titles">
          <h2 className="clip">{instance?.name ?? orphan?.instance.name ?? state?.name ?? id}</h2>
          <code className="clip">{`${id} · ${type}`}</code>
        </div>
        <Status {...instanceStatus(state)} />
        <IconButton icon={X} label="Close the inspector" onClick={() => selectInstance(undefined)} />
      </header>
      <Tabs.Root className="tabs" value={tab} onValueChange={setTab}>
        <Tabs.List aria-label="Parts of the instance">
          {Object.keys(panes).map((name) => (
            <Tabs.Trigger key={name} value={name}>
              {name}
            </Tabs.Trigger>
          ))}
        </Tabs.List>
        {Object.entries(panes).map(([name, pane]) => (
          <Tabs.Content key={`${name} ${id}`} value={name} className="pane">
            {pane}
          </Tabs.Content>
        ))}
      </Tabs.Root>
    </aside>
  )
}

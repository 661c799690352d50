import * as Tabs from "@radix-ui/react-tabs"
import { ArrowLeft, Eye, Maximize2, Trash2, X } from "lucide-react"
import { useState } from "react"
import type { Component } from "../api/types"
import { removeCards } from "../canvas/editing"
import { useReveal } from "../canvas/useReveal"
import { ReadOnly, StillCurrent } from "../form/DraftInput"
import { standing } from "../model/status"
import { isWithin } from "../model/values"
import { Logs } from "../operate/Logs"
import { useMay } from "../store/access"
import { select } from "../store/board"
import { openComposite } from "../store/inside"
import { useOrphan } from "../store/orphans"
import { useInstance, useInstanceState, useOpenProject } from "../store/project"
import { useComponent } from "../store/workspace"
import { Callout, ProblemText, problemKey } from "../ui/Callout"
import { ComponentIcon } from "../ui/ComponentIcon"
import { IconButton } from "../ui/IconButton"
import { Prose } from "../ui/Prose"
import { Status } from "../ui/Status"
import { Children } from "./Children"
import { ChildSettings } from "./ChildSettings"
import { DependsOn, Id, Name } from "./Identity"
import { Impact } from "./Impact"
import { MovedFrom } from "./MovedFrom"
import { Options, optionPaths } from "./Options"
import { Orphan } from "./Orphan"
import { Reasons } from "./Reasons"
import { Outputs, Resources } from "./Results"
import { Blocked, RunnerField, useBlockers } from "./Runner"
import { Secrets } from "./Secrets"
import { Args, formPaths, Inputs } from "./Settings"
import "./inspector.css"

function Overview({ id, component }: { id: string; component: Component | undefined }) {
  const project = useOpenProject()
  const { store, edit } = project
  const instance = useInstance(id)
  const state = useInstanceState(id)
  const readOnly = !useMay("editor")
  const blockers = useBlockers(id)
  const problems = state?.problems ?? []
  const form = instance && component && !component.stub && { instance, component, problems }
  const paths = form ? [...formPaths(instance, component), ...optionPaths(instance, component)] : []
  const elsewhere = problems.filter(({ field }) => !paths.some((path) => isWithin(field ?? "", path)))
  return (
    <StillCurrent value={() => store.getState().instances?.has(id) ?? false}>
      <ReadOnly value={readOnly}>
        {blockers && <Blocked id={id} runners={blockers} />}
        {state?.error && !state.blockedBy && <Callout tone="bad">{state.error}</Callout>}
        {state?.orphaned && <Orphan id={id} />}
        {elsewhere.map((problem) => (
          <Callout key={problemKey(problem)} tone={problem.severity === "error" ? "bad" : "warn"}>
            <ProblemText problem={problem} />
          </Callout>
        ))}
        <Impact id={id} />
        <Reasons state={state} />
        {component?.description && (
          <p className="muted">
            <Prose text={component.description} />
          </p>
        )}
        {readOnly && (
          <p className="row read-only-note">
            <Eye /> View only. Editing needs the role editor.
          </p>
        )}
        {instance && <Name instance={instance} />}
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
            <Id instance={instance} />
            <MovedFrom instance={instance} />
            <DependsOn instance={instance} />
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
            {form && <Options {...form} />}
            {!readOnly && (
              <button type="button" className="button danger" onClick={() => removeCards(project, [id])}>
                <Trash2 /> Remove from the blueprint
              </button>
            )}
          </section>
        )}
      </ReadOnly>
    </StillCurrent>
  )
}

export function Inspector({ id }: { id: string }) {
  const instance = useInstance(id)
  const state = useInstanceState(id)
  const orphan = useOrphan(id)
  const type = instance?.type ?? state?.type ?? ""
  const component = useComponent(type)
  const [tab, setTab] = useState("Settings")
  useReveal(id)
  const parent = state?.parentKey
  const panes = {
    Settings: <Overview id={id} component={component} />,
    Outputs: <Outputs id={id} />,
    Resources: component?.kind === "composite" ? <Children parent={id} /> : <Resources id={id} />,
    Logs: <Logs of={id} />,
  }
  return (
    // `nokey` keeps Delete from removing the card while the focus is in here.
    <aside className="inspector floating nokey" aria-label="Inspector">
      <header>
        {parent && <IconButton icon={ArrowLeft} label={`Back to ${parent}`} onClick={() => select(parent)} />}
        <ComponentIcon component={component} />
        <div className="titles">
          <h2 className="clip">{instance?.name ?? orphan?.instance.name ?? state?.name ?? id}</h2>
          <code className="clip">{`${id} · ${type}`}</code>
        </div>
        <Status {...standing(state)} />
        <IconButton icon={X} label="Close the inspector" onClick={() => select(undefined)} />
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

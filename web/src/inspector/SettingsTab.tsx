import { Eye, Maximize2, Trash2 } from "lucide-react"
import { Schedule, schedulePaths } from "../actions/Schedule"
import type { Component } from "../api/types"
import { removeCards } from "../canvas/commands/remove"
import { OverrideMark, Overrides } from "../environments/Overrides"
import { FieldMarkContext, IsCurrentContext, ReadOnlyContext } from "../form/contexts"
import { isWithin } from "../model/paths"
import { openComposite } from "../store/composite"
import { useHasRole } from "../store/permissions"
import { useCardUid, useInstance, useInstanceState, useOpenProject } from "../store/project"
import { Callout, ProblemText, problemKey } from "../ui/Callout"
import { InlineCodeText } from "../ui/InlineCodeText"
import { Args, formPaths } from "./Args"
import { BlockedCallout, useBlockingRunners } from "./BlockedCallout"
import { Children } from "./Children"
import { ChildSettings } from "./ChildSettings"
import { ImpactCallout } from "./ImpactCallout"
import { Inputs } from "./Inputs"
import { DependsOnField, IdField, NameField } from "./InstanceFields"
import { MovedFromField } from "./MovedFromField"
import { OrphanCallout } from "./OrphanCallout"
import { OutdatedReasons } from "./OutdatedReasons"
import { optionPaths, PluginOptions } from "./PluginOptions"
import { RenewButton } from "./RenewButton"
import { RunnerField } from "./RunnerField"
import { Secrets } from "./Secrets"
import { Share } from "./Share"
import { SuccessorCallout } from "./SuccessorCallout"

export function SettingsTab({ id, component }: { id: string; component: Component | undefined }) {
  const project = useOpenProject()
  const { store, edit } = project
  const instance = useInstance(id)
  const uid = useCardUid(id)
  const state = useInstanceState(id)
  const readOnly = !useHasRole("editor")
  const blockers = useBlockingRunners(id)
  const problems = state?.problems ?? []
  const form = instance && component && !component.stub && { instance, component, problems }
  const paths = form
    ? [...formPaths(instance, component), ...optionPaths(instance, component), ...schedulePaths(form)]
    : []
  const elsewhere = problems.filter(({ field }) => !paths.some((path) => isWithin(field ?? "", path)))
  return (
    <IsCurrentContext value={() => uid !== undefined && store.getState().uids.get(id) === uid}>
      <ReadOnlyContext value={readOnly}>
        {blockers && <BlockedCallout id={id} runners={blockers} />}
        {state?.error && !state.blockedBy && <Callout tone="bad">{state.error}</Callout>}
        {state?.health?.status === "unhealthy" && !state.error && <Callout tone="bad">{state.health.message}</Callout>}
        {state?.orphaned && <OrphanCallout id={id} />}
        {elsewhere.map((problem) => (
          <Callout key={problemKey(problem)} tone={problem.severity === "error" ? "bad" : "warn"}>
            <ProblemText problem={problem} />
          </Callout>
        ))}
        {instance && <SuccessorCallout instance={instance} />}
        <ImpactCallout id={id} />
        <OutdatedReasons state={state} />
        {component?.description && (
          <p className="muted">
            <InlineCodeText text={component.description} />
          </p>
        )}
        <RenewButton id={id} />
        {readOnly && (
          <p className="row read-only-note">
            <Eye /> View only. Editing needs the role editor.
          </p>
        )}
        {instance && <Overrides id={id} />}
        {instance && <NameField instance={instance} />}
        {component?.stub && <p className="muted">Loading its form…</p>}
        {form && (
          <FieldMarkContext value={(path, label) => <OverrideMark id={id} path={path} label={label} />}>
            <Args {...form} />
          </FieldMarkContext>
        )}
        {form && <Secrets id={id} specs={component.secrets} sources={instance.secretsFrom} problems={problems} />}
        {component && state?.parentKey && !state.orphaned && (
          <ChildSettings id={id} parent={state.parentKey} component={component} />
        )}
        {form && <Inputs {...form} />}
        {form && <Schedule {...form} />}
        {form && <Share {...form} />}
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

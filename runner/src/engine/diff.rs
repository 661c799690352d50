//! Asking a provider what a change takes, with `replaceOn`, `ignoreChanges` and the ownership mark taken into account.

use wirebay_library::{Change, Map, Value, ValuePath};

use super::{Resource, Stop, resource_op::ResourceOp};
use crate::{Diff, Effect, Identity, ObjectKind, Phase, Prior, ResourceRecord, Spec};

impl Resource<'_> {
    pub(super) fn identity(&self, spec: &Spec) -> Option<Identity> {
        let of = |spec: &Spec| {
            let exclusive = self.provider.identity(&self.context(spec), &spec.settings).map(|text| (text, true));
            exclusive.or_else(|| Some((self.provider.likeness(&with_mark(spec, "").settings)?, false)))
        };
        let (text, exclusive) = of(spec)?;
        // The identity is plain only if it can be had without the secrets.
        let blind = |value: &Value| if value.has_secret() { Value::Unknown } else { value.clone() };
        let secret = spec.values().any(Value::has_secret) && of(&spec.map_values(blind)).is_none();
        Some(Identity { text: Value::from(text).secret_if(secret), exclusive })
    }

    pub(super) async fn diff(&self, desired: &Spec, prior: Option<Prior<'_>>) -> Result<Diff, Stop> {
        let context = self.context(desired);
        let diff =
            self.run.unless_cancelled(async { Ok(self.provider.diff(&context, &desired.settings, prior).await) });
        diff.await?.map_err(|error| self.stop_or_wait(desired, error))
    }

    /// What it would take to make a standing object into `desired`, `replaceOn` included.
    pub(super) async fn diff_from(&self, record: &ResourceRecord, op: &ResourceOp) -> Result<Diff, Stop> {
        let drift = unignored_drift(&op.desired.ignored, record.drift());
        let replace_on = record.spec.replace_on.first().zip(op.desired.replace_on.first());
        let replace_on = replace_on.filter(|(before, after)| before != after || after.has_unknown());
        // A replacement would undo the resource's work, which a renewal must not cause.
        let reruns =
            replace_on.is_some() && self.run.options.is_renewal && self.provider.reruns_in_place(&op.desired.settings);
        let prior = self.prior(record, &drift, &op.desired.ignored, op);
        let mut diff =
            self.diff(&op.desired, prior.map(|it| Prior { unverified: it.unverified || reruns, ..it })).await?;
        if let Some((before, after)) = replace_on
            && !matches!(diff.effect, Effect::Replace { certain: true, .. })
        {
            let certain = !after.has_unknown();
            let [before, after] =
                [before, after].map(|value| Map::from_iter([("replaceOn".to_owned(), value.clone())]));
            diff.changes.extend(Change::between(&before, &after));
            diff.effect = match self.provider.nature() {
                ObjectKind::Check => Effect::Write,
                _ if reruns => diff.effect.clone(),
                _ => Effect::Replace { because: "`replaceOn` changes".to_owned(), coexist: false, certain },
            };
        }
        if record.spec.tainted {
            let because = "its create failed, and may have left it half made".to_owned();
            diff.effect = Effect::Replace { because, coexist: false, certain: true };
        }
        Ok(diff)
    }

    /// An object that could take a new mark only by being replaced keeps the one that it has.
    pub(super) async fn diff_keeping_mark(&self, record: &ResourceRecord, op: &mut ResourceOp) -> Result<Diff, Stop> {
        let replaces = |diff: &Diff| matches!(diff.effect, Effect::Replace { .. });
        let diff = self.diff_from(record, op).await?;
        if !replaces(&diff) || record.spec.mark == op.desired.mark {
            return Ok(diff);
        }
        let wanted = op.desired.clone();
        op.desired = with_mark(&wanted, &record.spec.mark);
        let unmoved = self.diff_from(record, op).await?;
        if replaces(&unmoved) {
            op.desired = wanted;
            return Ok(diff);
        }
        Ok(unmoved)
    }

    pub(super) fn prior<'r>(
        &self,
        record: &'r ResourceRecord,
        drift: &'r [Change],
        ignored: &'r [ValuePath],
        op: &ResourceOp,
    ) -> Option<Prior<'r>> {
        let Phase::Standing { object, unverified, .. } = &record.phase else { return None };
        let remark = self.provider.nature() == ObjectKind::Marked && record.spec.mark != op.desired.mark;
        let unverified = *unverified || op.force || remark;
        Some(Prior {
            settings: &record.spec.settings,
            binding: &record.spec.binding,
            object,
            drift,
            ignored,
            unverified,
        })
    }
}

/// The spec with another ownership mark, also wherever one of its values holds the mark.
fn with_mark(spec: &Spec, mark: &str) -> Spec {
    let remark = |value: &Value| value.with_text(&|text| text.replace(&spec.mark, mark));
    Spec { mark: mark.to_owned(), ..spec.map_values(remark) }
}

/// The drift that `ignoreChanges` does not cover.
pub(super) fn unignored_drift(ignored: &[ValuePath], drift: &[Change]) -> Vec<Change> {
    let covered = |change: &Change| ignored.iter().any(|path| change.path.segments().starts_with(path.segments()));
    drift.iter().filter(|change| !covered(change)).cloned().collect()
}

/// `wanted`, with what is recorded at each ignored path.
pub(super) fn with_ignored_paths(ignored: &[ValuePath], wanted: &Map, record: Option<&ResourceRecord>) -> Map {
    let Some(record) = record.filter(|_| !ignored.is_empty()) else { return wanted.clone() };
    let (mut settings, recorded) = (Value::from(wanted.clone()), Value::from(record.spec.settings.clone()));
    for path in ignored {
        match path.get(&recorded) {
            Some(value) => drop(path.set(&mut settings, value)),
            None => path.remove(&mut settings),
        }
    }
    settings.as_map().cloned().unwrap_or_default()
}

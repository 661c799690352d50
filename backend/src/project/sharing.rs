//! Reads what other projects share with this one: the outputs from their blueprints, the values from their records.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use futures::{
    StreamExt,
    stream::{BoxStream, SelectAll},
};
use wirebay_library::{Blueprint, Instance, Library, Offer, Offers, OutputRef, SharedUnit};

use super::{
    ProjectOperator,
    snapshot::{MovedSnapshot, ProjectSnapshot},
};
use crate::{
    Error, Services, executor::shared_value, model::SharedOutput, planner::Shared, ports::project::ProjectBackend,
};

#[derive(Default)]
pub(super) struct Providers {
    pub shared: Arc<Shared>,
    /// Each project that was looked at, so that a change to it may change `shared`.
    consulted: BTreeSet<String>,
    /// The providers that share anything, so that the next reading can keep what has not changed.
    snapshots: BTreeMap<String, ProjectSnapshot>,
}

/// Each blueprint is read once. One that is missing or broken shares nothing.
struct Blueprints<'a> {
    projects: &'a dyn ProjectBackend,
    read: BTreeMap<String, Option<Arc<Blueprint>>>,
}

impl Blueprints<'_> {
    async fn get(&mut self, project: &str) -> Option<Arc<Blueprint>> {
        if !self.read.contains_key(project) {
            let blueprint = self.projects.blueprint(project).await.ok();
            self.read.insert(project.to_owned(), blueprint);
        }
        self.read[project].clone()
    }

    /// A way by which values of `consumer` reach `provider`, in the direction in which they flow. Only wires to what is
    /// shared count, so that no project can put another into a circle by naming it.
    async fn way_to(&mut self, provider: &str, consumer: &str, own: &Blueprint) -> Option<Vec<String>> {
        let mut ways = VecDeque::from([vec![provider.to_owned()]]);
        let mut seen = BTreeSet::from([provider.to_owned()]);
        while let Some(way) = ways.pop_front() {
            let (user, Some(blueprint)) = (&way[0], self.get(&way[0]).await) else { continue };
            let wires: BTreeSet<_> = blueprint.instances.values().flat_map(Instance::shared_wires).collect();
            for wire in wires {
                let Some(next) = wire.project.clone().filter(|next| !seen.contains(next)) else { continue };
                let longer = [std::slice::from_ref(&next), &way[..]].concat();
                if next == consumer {
                    if own.shares(&wire, user) {
                        return Some(longer);
                    }
                } else if self.get(&next).await.is_some_and(|it| it.shares(&wire, user)) {
                    seen.insert(next);
                    ways.push_back(longer);
                }
            }
        }
        None
    }
}

/// Names only the consumer's neighbours, since it is to know of no other project.
fn spell_circle(mut way: Vec<String>) -> String {
    if way.len() > 3 {
        way.drain(3..way.len() - 1);
        way[2] = "…".to_owned();
    }
    format!("{} → {}", way.join(" → "), way[0])
}

/// What `providers` share with `consumer`, whose blueprint is `own`, and the projects that were looked at for it.
pub(super) async fn read_offers(
    projects: &dyn ProjectBackend,
    consumer: &str,
    own: &Blueprint,
    providers: BTreeSet<String>,
    library: &Library,
) -> (Offers, BTreeSet<String>) {
    let mut offers = Offers { consumer: consumer.to_owned(), ..Offers::default() };
    let mut blueprints = Blueprints { projects, read: BTreeMap::new() };
    for provider in providers {
        if provider == consumer {
            continue;
        }
        let Some(blueprint) = blueprints.get(&provider).await else { continue };
        let known = offers.outputs.len();
        offers.add(&provider, &blueprint, library);
        if offers.outputs.len() > known
            && let Some(way) = blueprints.way_to(&provider, consumer, own).await
        {
            offers.circles.insert(provider, spell_circle(way));
        }
    }
    (offers, blueprints.read.into_keys().collect())
}

/// Fills in the units behind the outputs that `provider` offers, and their values.
fn add_values(shared: &mut Shared, provider: &str, snapshot: &ProjectSnapshot) {
    let MovedSnapshot { declared, ledger, .. } = snapshot.moved();
    shared.offers.find_units(provider, &declared.graph, |key, output| {
        let unit = ledger.shared_unit(key, output)?;
        shared.values.insert(unit.clone(), shared_value(&declared, &ledger, key, output)?);
        Some(unit)
    });
}

impl ProjectOperator {
    /// Every output that another project shares with this one, whether or not it is wired.
    pub async fn shared(&self) -> Result<Vec<SharedOutput>, Error> {
        let all = self.services.projects.list().await?.into_iter().collect();
        let Providers { shared, .. } = self.read_providers(&self.sync().await?, all).await;
        let has_value =
            |unit: &Option<SharedUnit>| unit.as_ref().and_then(|it| shared.values.get(it)?.value.as_ref()).is_some();
        let listed = |(wire, offer): (&OutputRef, &Offer)| SharedOutput {
            project: wire.project.clone().unwrap_or_default(),
            instance_id: wire.instance_id.clone(),
            output: wire.output.clone(),
            entity: offer.entity.clone(),
            multiple: offer.multiple,
            has_value: offer.units.iter().all(has_value),
        };
        Ok(shared.offers.outputs.iter().filter(|(_, offer)| !offer.is_handed_on).map(listed).collect())
    }

    /// The snapshot with what is shared today by the projects that its blueprint and its records name.
    pub(super) async fn with_providers(&self, snapshot: ProjectSnapshot) -> ProjectSnapshot {
        let named: BTreeSet<_> = snapshot.graph.providers.union(snapshot.stored.ledger.providers()).cloned().collect();
        let providers =
            if named.is_empty() { Providers::default() } else { Box::pin(self.read_providers(&snapshot, named)).await };
        let mut snapshot = snapshot;
        snapshot.providers = Arc::new(providers);
        snapshot
    }

    /// A provider that cannot be read gives no values. It must not keep its consumers from being read or destroyed.
    async fn read_providers(&self, consumer: &ProjectSnapshot, named: BTreeSet<String>) -> Providers {
        let own = consumer.blueprint.clone().unwrap_or_default();
        let (offers, consulted) =
            read_offers(&*self.services.projects, &self.name, &own, named, &consumer.library).await;
        let offering: BTreeSet<_> = offers.outputs.keys().filter_map(|wire| wire.project.clone()).collect();
        let (mut shared, mut snapshots) = (Shared { offers, ..Shared::default() }, BTreeMap::new());
        for provider in offering {
            match self.read_provider(&provider, consumer.providers.snapshots.get(&provider)).await {
                Ok(snapshot) => {
                    add_values(&mut shared, &provider, &snapshot);
                    snapshots.insert(provider, snapshot);
                }
                Err(error) => tracing::warn!(project = self.name, "what {provider} shares cannot be read: {error}"),
            }
        }
        Providers { shared: Arc::new(shared), consulted, snapshots }
    }

    async fn read_provider(&self, name: &str, before: Option<&ProjectSnapshot>) -> Result<ProjectSnapshot, Error> {
        let revision = self.services.state.version(name).await?.revision;
        let reader = ProjectOperator::new(
            name,
            self.services.clone(),
            self.monitor.clone(),
            self.closing.clone(),
            self.is_for_one_command,
        );
        reader.read_alone(before, Some(revision)).await
    }
}

/// Follows the blueprints and the state of the projects that a consumer has looked at.
#[derive(Default)]
pub(super) struct ProviderChanges {
    followed: BTreeSet<String>,
    changes: SelectAll<BoxStream<'static, ()>>,
}

impl ProviderChanges {
    /// A new watch of state yields at once, so a change since `providers` were read is not missed.
    pub(super) fn follow(&mut self, services: &Services, providers: &Providers) {
        if self.followed != providers.consulted {
            self.followed.clone_from(&providers.consulted);
            let watch = |name: &String| [services.projects.watch(name), services.state.watch(name).map(drop).boxed()];
            self.changes = self.followed.iter().flat_map(watch).collect();
        }
    }

    pub(super) fn follows_any(&self) -> bool {
        !self.followed.is_empty()
    }

    pub(super) async fn next(&mut self) {
        if self.changes.next().await.is_none() {
            std::future::pending::<()>().await;
        }
    }
}

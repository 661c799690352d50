//! All projects at a glance: their health, and the wires between them.

use std::collections::{BTreeMap, BTreeSet};

use wirebay_library::Problem;

use super::OperatorManager;
use crate::{
    Error,
    model::{InstanceState, ProjectHealth, ProjectSummary, ProjectWire, Status, WorkspaceOverview},
    project::ProjectOperator,
};

fn count(project: &mut ProjectHealth, unit: &InstanceState) {
    unit.health.iter().for_each(|it| project.health.get_or_insert_default().add(it.status));
    let totals = &mut project.units;
    *match unit.status {
        Status::NotCreated => &mut totals.not_created,
        Status::Updating | Status::Destroying | Status::Refreshing => &mut totals.busy,
        Status::Created => &mut totals.created,
        Status::Error => &mut totals.error,
    } += 1;
    totals.outdated += usize::from(unit.status == Status::Created && !unit.outdated.is_empty());
}

async fn read_health(operator: &ProjectOperator, health: &mut ProjectHealth) -> Result<(), Error> {
    if !health.is_abstract {
        operator.for_each_unit(|unit| count(health, unit)).await?;
    }
    health.problems = operator.problems().await?.into_iter().filter(Problem::is_error).count();
    health.operation = operator.running_operation();
    Ok(())
}

impl OperatorManager {
    /// It names only the projects that are `shown`.
    pub(crate) async fn overview(&self, shown: impl Fn(&str) -> bool) -> Result<WorkspaceOverview, Error> {
        let (mut overview, mut blueprints) = (WorkspaceOverview::default(), BTreeMap::new());
        for ProjectSummary { name, is_abstract, .. } in self.projects().await?.into_iter().filter(|it| shown(&it.name))
        {
            let mut health = ProjectHealth { name: name.clone(), is_abstract, ..ProjectHealth::default() };
            health.error = read_health(&self.operator(&name), &mut health).await.err().map(|error| error.message);
            overview.projects.push(health);
            let blueprint = self.services().projects.blueprint(&name).await;
            blueprints.extend(blueprint.map(|blueprint| (name, blueprint)));
        }
        for (consumer, blueprint) in &blueprints {
            let mut wires = BTreeMap::<_, BTreeSet<_>>::new();
            for instance in blueprint.instances.values() {
                instance.shared_wires().for_each(|wire| _ = wires.entry(wire).or_default().insert(instance.id.clone()));
            }
            for (wire, users) in wires {
                let is_shared =
                    |provider: &String| blueprints.get(provider).is_some_and(|it| it.shares(&wire, consumer));
                if let Some(provider) = wire.project.clone().filter(is_shared) {
                    let (instance_id, output, consumer) = (wire.instance_id, wire.output, consumer.clone());
                    overview.wires.push(ProjectWire { provider, instance_id, output, consumer, users });
                }
            }
        }
        Ok(overview)
    }
}

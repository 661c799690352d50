//! Follows a provider's settings back along the wires to a provider's card, whose `parallelism` then holds for it.

use std::collections::BTreeMap;

use super::instance_options::PARALLELISM;
use crate::{Graph, Key, Segment, Source, Template, Unit};

impl Graph {
    /// The `parallelism` that each of a unit's providers takes from a card, by the provider's name. Of several cards, the
    /// lowest counts. A provider that has its own takes none.
    pub fn provider_limits(&self, unit: &Unit) -> BTreeMap<String, u32> {
        let open = unit.definition.providers.iter().filter(|(_, provider)| provider.parallelism.is_none());
        open.filter_map(|(name, provider)| Some((name.clone(), self.limit_read_by(unit, &provider.with, &[])?)))
            .collect()
    }

    /// The limit that a provider takes if its settings are the whole value on this wire.
    pub fn limit_of(&self, source: &Source) -> Option<u32> {
        self.limit_on_wire(source, &[], &[])
    }

    /// `visited` has the units on the way here, since a blueprint's wires may form a cycle.
    fn limit_read_by(&self, unit: &Unit, template: &Template, visited: &[&Key]) -> Option<u32> {
        let field = |name: &str| Segment::Field(name.to_owned());
        let inputs = unit.wiring.inputs.iter().map(|(name, source)| (vec![field("inputs"), field(name)], source));
        let args = unit.wiring.args.iter().map(|(path, source)| ([&[field("args")], path.segments()].concat(), source));
        let reads: Vec<Vec<_>> =
            template.reads().paths.iter().map(|path| path.iter().map(|name| field(name)).collect()).collect();
        let mut limits = Vec::new();
        for (end, source) in inputs.chain(args) {
            for read in reads.iter().filter(|read| read.starts_with(&end) || end.starts_with(read)) {
                limits.extend(self.limit_on_wire(source, read.get(end.len()..).unwrap_or_default(), visited));
            }
        }
        limits.into_iter().min()
    }

    /// `part` is the path that is read within the wire's value.
    fn limit_on_wire(&self, source: &Source, part: &[Segment], visited: &[&Key]) -> Option<u32> {
        let (key, output, part) = match source {
            Source::Output { key, output, path } if !visited.contains(&key) => {
                (key, output, [path.segments(), part].concat())
            }
            Source::List(sources) => return sources.iter().filter_map(|it| self.limit_on_wire(it, &[], visited)).min(),
            Source::Shared { path, .. } if path.is_empty() && part.is_empty() => {
                return self.shared_limits.get(&source.shared_wire()?).copied();
            }
            _ => return None,
        };
        let unit = self.unit(key)?;
        if let Some(count) = unit.definition.options.get(PARALLELISM) {
            // One setting of the card, such as its region, does not bring the limit with it.
            return count.as_u64()?.try_into().ok().filter(|_| part.is_empty());
        }
        let (template, visited) = (&unit.definition.outputs.get(output)?.value, [visited, &[key]].concat());
        let limit = self.limit_read_by(unit, template, &visited)?;
        let written = part.iter().try_fold(template.source(), |source, segment| match (source.as_map(), segment) {
            (Some(fields), Segment::Field(name)) => fields.get(name),
            _ => Some(source),
        })?;
        if written == template.source() {
            return Some(limit);
        }
        self.limit_read_by(unit, &Template::parse(written.clone()).ok()?, &visited)
    }
}

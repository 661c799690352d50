//! A blueprint's instances, shared between its revisions.

use std::{collections::BTreeMap, ops::Index, sync::Arc};

use indexmap::IndexMap;

use super::Instance;

/// By id, in the order written. A clone copies no instance.
#[derive(Clone, Debug, Default)]
pub struct Instances {
    parsed: Arc<IndexMap<String, Instance>>,
    /// By index, those that have changed since.
    changed: BTreeMap<usize, Arc<Instance>>,
}

impl Instances {
    pub fn len(&self) -> usize {
        self.parsed.len()
    }

    pub fn is_empty(&self) -> bool {
        self.parsed.is_empty()
    }

    pub fn contains_key(&self, id: &str) -> bool {
        self.parsed.contains_key(id)
    }

    pub fn get_index_of(&self, id: &str) -> Option<usize> {
        self.parsed.get_index_of(id)
    }

    pub fn get(&self, id: &str) -> Option<&Instance> {
        self.get_index_of(id).map(|index| self.at(index))
    }

    pub fn get_mut(&mut self, id: &str) -> Option<&mut Instance> {
        let (index, _, parsed) = self.parsed.get_full(id)?;
        Some(Arc::make_mut(self.changed.entry(index).or_insert_with(|| Arc::new(parsed.clone()))))
    }

    pub fn keys(&self) -> impl ExactSizeIterator<Item = &String> + Clone {
        self.parsed.keys()
    }

    pub fn values(&self) -> impl ExactSizeIterator<Item = &Instance> + Clone {
        (0..self.len()).map(|index| self.at(index))
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&String, &Instance)> + Clone {
        self.keys().zip(self.values())
    }

    fn at(&self, index: usize) -> &Instance {
        self.changed.get(&index).map_or_else(|| &self.parsed[index], Arc::as_ref)
    }

    /// Whether both have the same instances in the same order, apart from their positions.
    pub(super) fn differ_only_in_positions(&self, other: &Instances) -> bool {
        let all = |is_alike: fn(&Instance, &Instance) -> bool| {
            self.values().zip(other.values()).all(|(one, other)| match one.position == other.position {
                true => is_alike(one, other),
                false => is_alike(one, &Instance { position: one.position, ..other.clone() }),
            })
        };
        // Equality is quick, but ignores the order of a map's keys, which a template can see.
        self.len() == other.len()
            && all(Instance::eq)
            && all(|one, other| serde_json::to_vec(one).ok() == serde_json::to_vec(other).ok())
    }
}

impl From<IndexMap<String, Instance>> for Instances {
    fn from(instances: IndexMap<String, Instance>) -> Instances {
        Instances { parsed: Arc::new(instances), changed: BTreeMap::new() }
    }
}

impl Index<&str> for Instances {
    type Output = Instance;

    fn index(&self, id: &str) -> &Instance {
        self.get(id).unwrap_or_else(|| panic!("there is no instance `{id}`"))
    }
}

/// Ignores the order of the instances.
impl PartialEq for Instances {
    fn eq(&self, other: &Instances) -> bool {
        self.len() == other.len() && self.iter().all(|(id, instance)| other.get(id) == Some(instance))
    }
}

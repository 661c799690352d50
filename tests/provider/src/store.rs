//! `world.json`, which holds the objects and the log. The end-to-end tests compile this file too.

use std::{fs, path::Path};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(crate) struct Store {
    pub objects: Vec<Object>,
    pub log: Vec<Write>,
    /// How many objects were ever made.
    pub incarnations: u32,
    pub in_flight: u32,
    /// The most writes that were in flight at once, over all of the plugin's processes.
    pub most_in_flight: u32,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub(crate) struct Object {
    pub account: String,
    pub type_name: String,
    pub id: String,
    /// Differs with each create, though the id may not. No host is told it.
    pub incarnation: u32,
    pub revision: u32,
    pub name: String,
    pub parent: Option<String>,
    pub edition: Option<String>,
    pub value: Option<String>,
    pub link: Option<String>,
    pub must_be_empty: Option<bool>,
    pub password: Option<String>,
    pub key: Option<String>,
    /// Its create did not finish. No read shows this, and no update mends it.
    pub half_made: bool,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(crate) struct Write {
    /// `create`, `update` or `delete`; `overwrite` and `vanish` for an object that another's write ended; or `refuse`.
    pub action: String,
    pub name: String,
    /// Zero for a refusal.
    pub incarnation: u32,
}

impl Store {
    pub(crate) fn read(folder: &Path) -> Store {
        match fs::read(folder.join("world.json")) {
            Ok(json) => serde_json::from_slice(&json).expect("world.json is whole"),
            Err(_) => Store::default(),
        }
    }

    /// Changes the file under a lock, and atomically, since several processes share it and may be killed.
    pub(crate) fn edit<T>(folder: &Path, change: impl FnOnce(&mut Store) -> T) -> T {
        fs::create_dir_all(folder).expect("the world's folder can be made");
        let lock = fs::File::create(folder.join("lock")).expect("the world's folder is writable");
        lock.lock().expect("the world can be locked");
        let mut store = Store::read(folder);
        let result = change(&mut store);
        let draft = folder.join("draft");
        fs::write(&draft, serde_json::to_vec(&store).expect("a store is JSON")).expect("the draft can be written");
        fs::rename(draft, folder.join("world.json")).expect("the draft can be moved");
        result
    }

    pub(crate) fn position(&self, account: &str, id: &str) -> Option<usize> {
        self.objects.iter().position(|object| object.account == account && object.id == id)
    }

    pub(crate) fn record(&mut self, action: &str, name: &str, incarnation: u32) {
        self.log.push(Write { action: action.to_owned(), name: name.to_owned(), incarnation });
    }

    pub(crate) fn child_of(&self, parent: &Object) -> Option<usize> {
        self.objects.iter().position(|it| it.account == parent.account && it.parent.as_ref() == Some(&parent.id))
    }

    /// Removes an object with all that lives in it.
    pub(crate) fn remove(&mut self, position: usize, action: &str) {
        let object = self.objects.remove(position);
        self.record(action, &object.name, object.incarnation);
        while let Some(child) = self.child_of(&object) {
            self.remove(child, "vanish");
        }
    }
}

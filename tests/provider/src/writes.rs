//! Creates, updates and deletes, as the server behind the plugin does them.
//!
//! A fault is an empty file in `faults/`, called `FAULT-NAME` for the objects of one name or `FAULT` for all.
//!
//! | Fault | Effect |
//! |---|---|
//! | `create`, `update`, `delete` | The write is refused, and changes nothing. |
//! | `after-id` | A create answers with its id and an error, and leaves the object half made. |
//! | `hold` | A create makes the object, then waits for the fault to go. `Stop` ends it as `after-id` does. |
//! | `slow` | A write takes a fifth of a second. |
//! | `revoked-TOKEN` | Reads and writes with that token fail. |

use std::{
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use crate::{
    schema::Kind,
    store::{Object, Store},
    values::Values,
};

/// A configured provider.
pub(crate) struct Client {
    folder: PathBuf,
    account: String,
    token: Option<String>,
    stopped: AtomicBool,
}

pub(crate) struct Failure {
    pub message: String,
    /// What a create made before it failed.
    pub left: Option<Box<Object>>,
}

impl From<String> for Failure {
    fn from(message: String) -> Failure {
        Failure { message, left: None }
    }
}

impl Client {
    pub(crate) fn new(settings: &Values) -> Client {
        let token = settings.text("token");
        let of_token = token.as_deref().and_then(|token| token.split(':').next()).map(str::to_owned);
        let account = of_token.or(settings.text("account")).unwrap_or("main".to_owned());
        Client { folder: settings.text("folder").unwrap_or_default().into(), account, token, stopped: false.into() }
    }

    pub(crate) fn stop(&self) {
        self.stopped.store(true, Ordering::Relaxed);
    }

    fn has_fault(&self, fault: &str, name: &str) -> bool {
        [fault.to_owned(), format!("{fault}-{name}")].iter().any(|file| self.folder.join("faults").join(file).exists())
    }

    fn authorize(&self) -> Result<(), String> {
        match &self.token {
            Some(token) if self.has_fault("revoked", token) => Err("the token is revoked".to_owned()),
            _ => Ok(()),
        }
    }

    fn find(&self, store: &Store, type_name: &str, state: &Values) -> Option<usize> {
        store.position(&self.account, &state.text("id")?).filter(|&at| store.objects[at].type_name == type_name)
    }

    pub(crate) fn read(&self, type_name: &str, state: &Values) -> Result<Option<Object>, String> {
        self.authorize()?;
        let mut store = Store::read(&self.folder);
        Ok(self.find(&store, type_name, state).map(|at| store.objects.remove(at)))
    }

    /// With no `prior` it creates, and with no `config` it deletes.
    pub(crate) fn apply(
        &self,
        type_name: &str,
        prior: Option<&Values>,
        config: Option<&Values>,
    ) -> Result<Option<Object>, Failure> {
        Store::edit(&self.folder, |store| {
            store.in_flight += 1;
            store.most_in_flight = store.most_in_flight.max(store.in_flight);
        });
        let name = config.or(prior).and_then(|values| values.text("name")).unwrap_or_default();
        if self.has_fault("slow", &name) {
            thread::sleep(Duration::from_millis(200));
        }
        let result = match (prior, config.map(|config| self.object(type_name, config))) {
            _ if config.is_some_and(Values::has_unknown) => Err("the configuration has an unknown".to_owned().into()),
            (None, Some(new)) => {
                self.write("create", &name, |store| create(store, new)).and_then(|new| self.finish(new)).map(Some)
            }
            (Some(prior), Some(new)) => self.write("update", &name, |store| {
                let at = self.find(store, type_name, prior).ok_or("it does not exist")?;
                update(store, at, new).map(Some)
            }),
            (prior, None) => self.write("delete", &name, |store| {
                let found = prior.and_then(|prior| self.find(store, type_name, prior));
                found.map_or(Ok(()), |at| delete(store, at)).map(|()| None)
            }),
        };
        Store::edit(&self.folder, |store| store.in_flight -= 1);
        result
    }

    fn object(&self, type_name: &str, config: &Values) -> Object {
        Object {
            account: self.account.clone(),
            type_name: type_name.to_owned(),
            name: config.text("name").unwrap_or_default(),
            parent: config.text("parent"),
            edition: config.text("edition"),
            value: config.text("value"),
            link: config.text("link"),
            must_be_empty: config.get("must_be_empty").as_bool(),
            password: config.text("password_wo"),
            key: config.text("key_wo"),
            ..Object::default()
        }
    }

    fn write<T>(
        &self,
        action: &str,
        name: &str,
        change: impl FnOnce(&mut Store) -> Result<T, String>,
    ) -> Result<T, Failure> {
        self.authorize()?;
        Store::edit(&self.folder, |store| {
            let result = if self.has_fault(action, name) { Err("the server failed".to_owned()) } else { change(store) };
            result.map_err(|cause| {
                store.record("refuse", name, 0);
                format!("cannot {action} {name}: {cause}").into()
            })
        })
    }

    /// The part of a create that comes after the object has its id.
    fn finish(&self, object: Object) -> Result<Object, Failure> {
        let failure = |cause: &str| Failure {
            message: format!("{} did not become ready: {cause}", object.name),
            left: Some(Box::new(object.clone())),
        };
        while self.has_fault("hold", &object.name) {
            if self.stopped.load(Ordering::Relaxed) {
                return Err(failure("the wait was stopped"));
            }
            thread::sleep(Duration::from_millis(5));
        }
        if self.has_fault("after-id", &object.name) {
            return Err(failure("the wait timed out"));
        }
        Store::edit(&self.folder, |store| {
            let made = store.objects.iter_mut().find(|it| it.incarnation == object.incarnation);
            made.map(|made| made.half_made = false).ok_or_else(|| failure("it was deleted"))
        })?;
        Ok(object)
    }
}

fn check_references(store: &Store, object: &Object) -> Result<(), String> {
    let mut ids = [&object.parent, &object.link].into_iter().flatten();
    ids.find(|id| store.position(&object.account, id).is_none()).map_or(Ok(()), |id| Err(format!("there is no {id}")))
}

/// The other object that holds the name which `object` wants.
fn rival(store: &Store, object: &Object) -> Option<usize> {
    let kind = Kind::of(&object.type_name);
    store.objects.iter().position(|other| {
        let collides = match kind {
            Kind::Numbered => false,
            Kind::Unique => other.type_name == object.type_name && other.name == object.name,
            _ => other.id == object.name,
        };
        collides && other.account == object.account && other.incarnation != object.incarnation
    })
}

fn create(store: &mut Store, mut new: Object) -> Result<Object, String> {
    let kind = Kind::of(&new.type_name);
    check_references(store, &new)?;
    if let Some(at) = rival(store, &new) {
        if kind != Kind::Overwriting || store.objects[at].type_name != new.type_name {
            return Err("it already exists".to_owned());
        }
        let old = store.objects.remove(at);
        store.record("overwrite", &old.name, old.incarnation);
    }
    store.incarnations += 1;
    new.incarnation = store.incarnations;
    new.id = if kind.name_is_id() { new.name.clone() } else { format!("obj-{:08x}", new.incarnation) };
    new.half_made = true;
    store.record("create", &new.name, new.incarnation);
    store.objects.push(new.clone());
    Ok(new)
}

/// What forces a replacement stays as it is, so that a host which updates where it should replace is found out.
fn update(store: &mut Store, at: usize, wanted: Object) -> Result<Object, String> {
    let (kind, old) = (Kind::of(&wanted.type_name), store.objects[at].clone());
    let Object { name, value, link, must_be_empty, password, .. } = wanted;
    let mut new = Object { value, link, must_be_empty, password, revision: old.revision + 1, ..old.clone() };
    if kind.renames_in_place() {
        new.name = name;
    }
    if kind.name_is_id() {
        new.id = new.name.clone();
    }
    check_references(store, &new)?;
    if rival(store, &new).is_some() {
        return Err("it already exists".to_owned());
    }
    for other in store.objects.iter_mut().filter(|other| other.account == old.account) {
        for reference in [&mut other.parent, &mut other.link].into_iter().flatten().filter(|id| **id == old.id) {
            reference.clone_from(&new.id);
        }
    }
    store.record("update", &new.name, new.incarnation);
    store.objects[at] = new.clone();
    Ok(new)
}

fn delete(store: &mut Store, at: usize) -> Result<(), String> {
    let object = &store.objects[at];
    if object.must_be_empty == Some(true) && store.child_of(object).is_some() {
        return Err("it is not empty".to_owned());
    }
    store.remove(at, "delete");
    Ok(())
}

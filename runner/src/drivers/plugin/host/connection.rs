//! The calls that a configured plugin answers, in protocol values.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use wirebay_library::{PluginSchema, Type, Value, ValuePath, Verb};

use super::{
    Answer, Plan, Reply, State, blocking, codec, has_error,
    messages::{self, Call, ClientCapabilities, DynamicValue, Empty, Identity, RawDiagnostic, diagnostics},
    pool::Lease,
    process::Process,
};

/// Plugins compare this with the least version of OpenTofu or Terraform that they need. This one brought write-only values.
const HOST_VERSION: &str = "1.11.0";

const MAX_VALIDATED: usize = 4096;

const CLIENT_CAPABILITIES: Option<ClientCapabilities> = Some(ClientCapabilities { write_only: true });

pub(super) struct Configured {
    pub process: Process,
    schema: Arc<PluginSchema>,
    /// By whether it is a data source, and by name.
    kinds: Mutex<HashMap<(bool, String), Arc<TypeInfo>>>,
}

/// A configured process, which is not reaped while this is held.
pub(in crate::drivers::plugin) struct Connection {
    configured: Arc<Configured>,
    _lease: Lease,
}

/// A resource type or a data source, as far as its values go.
struct TypeInfo {
    /// For messages.
    name: String,
    version: u64,
    implied: Type,
    identity: Option<(u64, Type)>,
    /// Digests of the configurations that the plugin had nothing to say about. By the protocol it judges them offline.
    valid: Mutex<HashSet<[u8; 32]>>,
}

fn packed(msgpack: Vec<u8>) -> Option<DynamicValue> {
    Some(DynamicValue { msgpack, json: Vec::new() })
}

/// A module's `provider_meta` is null, which fits whatever schema a plugin has for it.
fn meta() -> Option<DynamicValue> {
    packed(codec::encode(&Value::Null, &Type::Dynamic).ok()?)
}

/// Beside an error, a value that cannot be read gives way to the error.
fn answer<T: Default>(value: Result<T, String>, notes: Vec<RawDiagnostic>) -> Reply<T> {
    let diagnostics = diagnostics(notes);
    let value = if has_error(&diagnostics) { value.unwrap_or_default() } else { value? };
    Ok(Answer { value, diagnostics })
}

impl Configured {
    /// `config` is msgpack. If the plugin refuses it, the process ends.
    pub(super) async fn new(process: Process, schema: Arc<PluginSchema>, config: Vec<u8>) -> Reply<Option<Configured>> {
        if !schema.is_optional {
            let Empty {} = process.call(Call::SCHEMAS, Empty {}).await?;
        }
        let request = messages::ValidateProvider { config: packed(config.clone()) };
        let validated: messages::ProviderValidated = process.call(Call::VALIDATE_PROVIDER, request).await?;
        let mut all = diagnostics(validated.notes);
        if !has_error(&all) {
            let request = messages::Configure {
                host_version: HOST_VERSION.into(),
                config: packed(config),
                client_capabilities: CLIENT_CAPABILITIES,
            };
            let configured: messages::RawDiagnostics = process.call(Call::CONFIGURE, request).await?;
            all.extend(diagnostics(configured.notes));
        }
        let value = (!has_error(&all)).then(|| Configured { process, schema, kinds: Mutex::default() });
        Ok(Answer { value, diagnostics: all })
    }
}

impl TypeInfo {
    fn pack(&self, value: &Value) -> Result<Option<DynamicValue>, String> {
        codec::encode(value, &self.implied)
            .map(packed)
            .map_err(|misfit| format!("a value does not fit {}: {misfit}", self.name))
    }

    fn pack_identity(&self, identity: &Value) -> Result<Option<Identity>, String> {
        let Some((_, of)) = self.identity.as_ref().filter(|_| !identity.is_null()) else { return Ok(None) };
        let bytes = codec::encode(identity, of)
            .map_err(|misfit| format!("an identity does not fit {}: {misfit}", self.name))?;
        Ok(Some(Identity { data: packed(bytes) }))
    }

    fn unpack(&self, given: Option<DynamicValue>, of: &Type) -> Result<Value, String> {
        let value = match given.unwrap_or_default() {
            DynamicValue { msgpack, .. } if !msgpack.is_empty() => codec::decode(&msgpack, of),
            DynamicValue { json, .. } if !json.is_empty() => codec::decode_json(&json, of),
            _ => Ok(Value::Null),
        };
        value.map_err(|misfit| format!("the answer for {} does not fit its own schema: {misfit}", self.name))
    }

    fn unpack_identity(&self, given: Option<Identity>) -> Result<Value, String> {
        self.identity.as_ref().map_or(Ok(Value::Null), |(_, of)| self.unpack(given.and_then(|it| it.data), of))
    }

    fn state(
        &self,
        value: Option<DynamicValue>,
        private: Vec<u8>,
        identity: Option<Identity>,
    ) -> Result<State, String> {
        Ok(State { value: self.unpack(value, &self.implied)?, private, identity: self.unpack_identity(identity)? })
    }

    /// A recorded state or identity, given the version that it was written with and today's schema.
    fn stored(
        &self,
        name: &str,
        value: &Value,
        version: u64,
        today: (u64, &Type),
    ) -> Result<messages::Upgrade, String> {
        if version > today.0 {
            return Err(format!(
                "the recorded state is of schema version {version}, but {} has only version {}; upgrade the plugin",
                self.name, today.0
            ));
        }
        if value.has_unknown() {
            return Err(format!("the recorded state of {} holds a value that is not known", self.name));
        }
        // A plugin may drop an attribute without raising the version.
        let value = if version == today.0 { codec::pruned(value, today.1) } else { value.clone() };
        let json = value.revealed().to_string().into_bytes();
        Ok(messages::Upgrade { name: name.into(), version, stored: Some(messages::Stored { json }) })
    }
}

/// Any of these futures may be dropped. A type's name is one that the schema has.
impl Connection {
    pub(super) fn new(configured: Arc<Configured>, lease: Lease) -> Connection {
        Connection { configured, _lease: lease }
    }

    fn process(&self) -> &Process {
        &self.configured.process
    }

    async fn kind(&self, verb: Verb, name: &str) -> Result<Arc<TypeInfo>, String> {
        let key = (matches!(verb, Verb::Read), name.to_owned());
        if let Some(kind) = self.configured.kinds.lock().get(&key) {
            return Ok(kind.clone());
        }
        let (schema, plugin, (is_data, name)) =
            (self.configured.schema.clone(), self.process().name.clone(), key.clone());
        let kind = blocking(move || {
            let types = if is_data { &schema.data_sources } else { &schema.resources };
            let found = types.get(&name).ok_or_else(|| format!("{plugin} has no type `{name}`"))?;
            let identity = found.identity.as_ref().map(|(version, block)| (*version, block.implied()));
            let name = format!("{name} of {plugin}");
            let (version, implied) = (found.version, found.block.implied());
            Ok::<_, String>(Arc::new(TypeInfo { name, version, implied, identity, valid: Mutex::default() }))
        });
        let kind = kind.await??;
        self.configured.kinds.lock().insert(key, kind.clone());
        Ok(kind)
    }

    pub(in crate::drivers::plugin) async fn validate(&self, verb: Verb, name: &str, config: &Value) -> Reply<()> {
        let (call, client_capabilities) = match verb {
            Verb::Manage => (Call::VALIDATE, CLIENT_CAPABILITIES),
            Verb::Read => (Call::VALIDATE_DATA, None),
        };
        let kind = self.kind(verb, name).await?;
        let config = kind.pack(config)?;
        let digest: [u8; 32] = Sha256::digest(config.as_ref().map_or(&[][..], |it| &it.msgpack)).into();
        if kind.valid.lock().contains(&digest) {
            return answer(Ok(()), Vec::new());
        }
        let request = messages::Validate { name: name.into(), config, client_capabilities };
        let validated: messages::RawDiagnostics = self.process().call(call, request).await?;
        if validated.notes.is_empty() {
            let mut valid = kind.valid.lock();
            if valid.len() == MAX_VALIDATED {
                valid.clear();
            }
            valid.insert(digest);
        }
        answer(Ok(()), validated.notes)
    }

    /// Brings a state that another version of the plugin wrote to today's schemas, given the versions of its value and of its
    /// identity. One from a newer schema is refused.
    pub(in crate::drivers::plugin) async fn upgrade(
        &self,
        name: &str,
        state: &State,
        version: u64,
        identity_version: u64,
    ) -> Reply<State> {
        let kind = self.kind(Verb::Manage, name).await?;
        let request = kind.stored(name, &state.value, version, (kind.version, &kind.implied))?;
        let messages::ValueResponse { value, mut notes } = self.process().call(Call::UPGRADE, request).await?;
        let identity = match kind.identity.as_ref().filter(|_| !state.identity.is_null()) {
            None => Ok(Value::Null),
            Some((today, of)) if *today == identity_version => Ok(codec::pruned(&state.identity, of)),
            Some((today, of)) => {
                let request = kind.stored(name, &state.identity, identity_version, (*today, of))?;
                let upgraded: messages::IdentityUpgraded = self.process().call(Call::UPGRADE_IDENTITY, request).await?;
                notes.extend(upgraded.notes);
                kind.unpack_identity(upgraded.identity)
            }
        };
        let value = kind.unpack(value, &kind.implied);
        answer(value.and_then(|value| Ok(State { value, private: state.private.clone(), identity: identity? })), notes)
    }

    pub(in crate::drivers::plugin) async fn read(&self, name: &str, state: &State) -> Reply<State> {
        let kind = self.kind(Verb::Manage, name).await?;
        let request = messages::Read {
            name: name.into(),
            state: kind.pack(&state.value)?,
            private: state.private.clone(),
            meta: meta(),
            client_capabilities: CLIENT_CAPABILITIES,
            identity: kind.pack_identity(&state.identity)?,
        };
        let read: messages::ReadResponse = self.process().call(Call::READ, request).await?;
        answer(kind.state(read.state, read.private, read.identity), read.notes)
    }

    pub(in crate::drivers::plugin) async fn plan(
        &self,
        name: &str,
        prior: &State,
        proposed: &Value,
        config: &Value,
    ) -> Reply<Plan> {
        let kind = self.kind(Verb::Manage, name).await?;
        let request = messages::Plan {
            name: name.into(),
            prior: kind.pack(&prior.value)?,
            proposed: kind.pack(proposed)?,
            config: kind.pack(config)?,
            private: prior.private.clone(),
            meta: meta(),
            client_capabilities: CLIENT_CAPABILITIES,
            identity: kind.pack_identity(&prior.identity)?,
        };
        let planned: messages::Planned = self.process().call(Call::PLAN, request).await?;
        let requires_replace = planned.requires_replace.into_iter().map(ValuePath::from).collect();
        let Answer { value: state, diagnostics } =
            answer(kind.state(planned.state, planned.private, planned.identity), planned.notes)?;
        Ok(Answer { value: Plan { state, requires_replace }, diagnostics })
    }

    /// The private bytes and the identity are the plan's. An error may come with a partial state.
    pub(in crate::drivers::plugin) async fn apply(
        &self,
        name: &str,
        prior: &State,
        planned: &State,
        config: &Value,
    ) -> Reply<State> {
        let kind = self.kind(Verb::Manage, name).await?;
        let request = messages::Apply {
            name: name.into(),
            prior: kind.pack(&prior.value)?,
            planned: kind.pack(&planned.value)?,
            config: kind.pack(config)?,
            private: planned.private.clone(),
            meta: meta(),
            identity: kind.pack_identity(&planned.identity)?,
        };
        let applied = self.process().apply(request).await?;
        answer(kind.state(applied.state, applied.private, applied.identity), applied.notes)
    }

    /// The stubs of this very type, each still to be read.
    pub(in crate::drivers::plugin) async fn import(&self, name: &str, id: &str) -> Reply<Vec<State>> {
        let kind = self.kind(Verb::Manage, name).await?;
        let request = messages::Import { name: name.into(), id: id.into(), client_capabilities: CLIENT_CAPABILITIES };
        let imported: messages::Imported = self.process().call(Call::IMPORT, request).await?;
        let stubs = imported.stubs.into_iter().filter(|stub| stub.name == name);
        answer(stubs.map(|stub| kind.state(stub.state, stub.private, stub.identity)).collect(), imported.notes)
    }

    pub(in crate::drivers::plugin) async fn read_data(&self, name: &str, config: &Value) -> Reply<Value> {
        let kind = self.kind(Verb::Read, name).await?;
        let request = messages::ReadData {
            name: name.into(),
            config: kind.pack(config)?,
            meta: meta(),
            client_capabilities: CLIENT_CAPABILITIES,
        };
        let read: messages::ValueResponse = self.process().call(Call::READ_DATA, request).await?;
        answer(kind.unpack(read.value, &kind.implied), read.notes)
    }

    /// Ends the process, once its writes in flight have had a moment to answer. Nothing is sent to it from now on.
    pub(in crate::drivers::plugin) async fn stop(&self) {
        self.process().stop().await;
    }

    pub(in crate::drivers::plugin) fn is_stopped(&self) -> bool {
        self.process().is_stopped()
    }

    pub(in crate::drivers::plugin) fn require_usable(&self) -> Result<(), String> {
        if self.process().is_usable() { Ok(()) } else { Err(format!("{} has ended", self.process().name)) }
    }
}

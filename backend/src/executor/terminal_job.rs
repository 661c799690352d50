//! Works out where a terminal runs, and what: from what was last applied, with today's secrets.

use std::{sync::Arc, time::Duration};

use wirebay_library::{Component, Files, Key, Map, NodeKind, Scope, ScriptDef, Source, Template, Value, nearest};
use wirebay_runner::{
    Job, OwnerScope, ResolvedInputs, ScriptPurpose, ScriptTask, Task, TerminalProgram, TerminalSpec, current_server,
};

use super::{applied_job, secret_rotation::TodaysSecrets};
use crate::{
    Error, ErrorCode,
    ledger::Ledger,
    model::TerminalRequest,
    planner::Declared,
    ports::runner::{RunnerBackend, TerminalJob},
    util::text::listed,
};

const SERVER: &str = "server";

pub(crate) struct TerminalTargets<'a> {
    pub declared: &'a Declared,
    pub ledger: &'a Ledger,
    pub owner_scope: &'a OwnerScope,
    pub runner: &'a dyn RunnerBackend,
}

/// A server that an instance gives or takes.
struct Candidate {
    /// Unique among the instance's servers.
    name: String,
    /// The unit whose runner reaches it.
    unit: Key,
    /// `None` if the machine is gone, or another has taken its place.
    server: Option<Value>,
}

fn refused(message: String) -> Error {
    Error::new(ErrorCode::Refused, message)
}

fn not_deployed(key: &str) -> Error {
    refused(format!("{key} is not deployed; update it first"))
}

fn lost(unit: &Key) -> Error {
    refused(format!("the server of {unit} is gone or replaced; update {unit} first"))
}

/// The servers in an input or an output, which may be a list or null.
fn servers_in(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_list().unwrap_or(std::slice::from_ref(value)).iter().filter(|server| server.as_map().is_some())
}

fn evaluated(template: &Template, scope: &Scope, place: &str) -> Result<Value, Error> {
    match template.eval(scope) {
        Ok(value) if value.has_unknown() => Err(refused(format!("`{place}` is not known"))),
        Ok(value) => Ok(value),
        Err(error) => Err(refused(format!("`{place}`: {}", error.message))),
    }
}

impl TerminalTargets<'_> {
    pub(crate) fn server_names(&self, key: &str) -> Result<Vec<String>, Error> {
        Ok(self.servers(key)?.into_iter().map(|candidate| candidate.name).collect())
    }

    pub(crate) fn job(&self, key: &str, request: TerminalRequest) -> Result<TerminalJob, Error> {
        let TerminalRequest { action, args, command, server, pty } = request;
        let invalid = |message: &str| Err(Error::new(ErrorCode::Invalid, message));
        if command.iter().chain(pty.as_ref().map(|pty| &pty.term)).any(|text| text.contains('\0')) {
            return invalid("`command` and `term` cannot hold a NUL character");
        }
        let (unit, spec) = match action {
            Some(_) if command.is_some() || server.is_some() => {
                return invalid(
                    "an action has its own script and server, so it does not go with `command` or `server`",
                );
            }
            Some(action) => (Key::from(key), self.action(key, &action, &args)?),
            None if !args.is_empty() => return invalid("`args` are for an `action`"),
            None => {
                let Candidate { unit, server, .. } = self.chosen(key, server.as_deref())?;
                let server = Some(server.ok_or_else(|| lost(&unit))?);
                let program = command.map_or(TerminalProgram::LoginShell, TerminalProgram::Command);
                (unit, TerminalSpec { server, env: Value::Null, program, pty: None })
            }
        };
        let runner = self.runner.place(self.applied(&unit).and_then(|it| it.runner.as_deref())).map(str::to_owned);
        Ok(TerminalJob {
            project: self.owner_scope.project.clone(),
            key: unit,
            runner,
            spec: TerminalSpec { pty, ..spec },
        })
    }

    fn applied(&self, key: &str) -> Option<&ResolvedInputs> {
        self.ledger.record(key)?.in_effect()
    }

    fn component(&self, key: &str) -> Result<&Arc<Component>, String> {
        self.declared.component_of(&key.into(), self.ledger.record(key).map(|record| &**record))
    }

    /// Only its scope and its wires are used.
    fn applied_job(&self, key: &Key) -> Job {
        let (files, timeout) = (Files::default(), Duration::ZERO);
        let script = ScriptDef { server: None, env: None, script: None, call: None, timeout, files };
        let task = ScriptTask { name: String::new(), script, params: Map::default(), purpose: ScriptPurpose::Read };
        applied_job(self.declared, self.ledger, self.owner_scope, self.runner, key, Task::Script(Box::new(task)))
    }

    fn action(&self, key: &str, name: &str, args: &Map) -> Result<TerminalSpec, Error> {
        let invalid = |message: String| Error::new(ErrorCode::Invalid, message);
        let action = self.component(key).and_then(|component| component.action(name)).map_err(invalid)?;
        if !action.terminal {
            return Err(invalid(format!("`{name}` opens no terminal; launch it as an operation")));
        }
        let params = action.read_args(name, args).map_err(invalid)?;
        self.applied(key).ok_or_else(|| not_deployed(key))?;
        let job = self.applied_job(&key.into());
        let ScriptDef { server, env, script, files, .. } = &action.script;
        let scope = job.applied_scope().map_err(refused)?.with_files(files.clone()).with("params", params);
        let locate = |template: &Template| {
            current_server(&job.wires, &evaluated(template, &scope, SERVER)?).ok_or_else(|| lost(&job.key))
        };
        Ok(TerminalSpec {
            server: server.as_ref().map(locate).transpose()?,
            env: env.as_ref().map_or(Ok(Value::Null), |env| evaluated(env, &scope, "env"))?,
            program: script.clone().map_or(TerminalProgram::LoginShell, TerminalProgram::Script),
            pty: None,
        })
    }

    fn chosen(&self, key: &str, wanted: Option<&str>) -> Result<Candidate, Error> {
        let mut servers = self.servers(key)?;
        let names: Vec<_> = servers.iter().map(|candidate| candidate.name.as_str()).collect();
        let at = match wanted {
            None if names.len() == 1 => 0,
            None => return Err(refused(format!("{key} has the servers {}; choose one with --server", listed(&names)))),
            Some(wanted) => names.iter().position(|name| *name == wanted).ok_or_else(|| {
                let hint = nearest(wanted, names.iter().copied());
                Error::new(
                    ErrorCode::NotFound,
                    format!("{key} has no server `{wanted}`, only {}{hint}", listed(&names)),
                )
            })?,
        };
        Ok(servers.swap_remove(at))
    }

    /// Those that it gives, or else those that it takes. Never empty.
    fn servers(&self, key: &str) -> Result<Vec<Candidate>, Error> {
        let mut found = self.given(key);
        if found.is_empty() {
            found = self.taken(key)?;
        }
        let (mut candidates, mut logins) = (Vec::<Candidate>::new(), Vec::new());
        for (unit, recorded, server) in found {
            let field = |name: &str| recorded.as_map().and_then(|fields| fields.get(name)).cloned().unwrap_or_default();
            let login = ["machine", "address", "port", "user"].map(field);
            if logins.contains(&login) {
                continue;
            }
            logins.push(login);
            let own = Some(field("name")).filter(|name| !name.is_secret());
            let own = own.as_ref().and_then(Value::as_str).unwrap_or(SERVER);
            let (mut name, mut count) = (own.to_owned(), 1);
            while candidates.iter().any(|other| other.name == name) {
                count += 1;
                name = format!("{own}-{count}");
            }
            candidates.push(Candidate { name, unit, server });
        }
        if candidates.is_empty() { Err(self.why_no_server(key)) } else { Ok(candidates) }
    }

    fn why_no_server(&self, key: &str) -> Error {
        let has_port = self.component(key).is_ok_and(|component| {
            let inputs = component.inputs.values().map(|input| &input.entity);
            inputs.chain(component.outputs.values().map(|output| &output.entity)).any(|entity| self.is_server(entity))
        });
        let mut units =
            self.declared.graph.nodes.values().filter(|node| node.key.is_within(key) && node.unit().is_some());
        match has_port && units.any(|node| self.applied(&node.key).is_none()) {
            true => not_deployed(key),
            false => refused(format!("{key} neither gives nor takes a `server`, so there is nothing to log in to")),
        }
    }

    fn is_server(&self, entity: &str) -> bool {
        self.declared.library.fits(entity, SERVER)
    }

    /// Each with the unit that gives it, as it was recorded, and as it is reached today.
    fn given(&self, key: &str) -> Vec<(Key, Value, Option<Value>)> {
        let sources: Vec<Source> = match self.declared.graph.nodes.get(key) {
            Some(node) if let NodeKind::Composite { outputs } = &node.kind => {
                let specs = self.component(key).into_iter().flat_map(|it| &it.outputs);
                let names = specs.filter(|(_, spec)| self.is_server(&spec.entity)).map(|(name, _)| name);
                names.filter_map(|name| outputs.get(name)).flat_map(Source::wires).cloned().collect()
            }
            _ => {
                let definition = self.applied(key).and_then(|applied| self.ledger.definition(&applied.definition));
                let outputs = definition.into_iter().flat_map(|it| &it.outputs);
                let source =
                    |name: &String| Source::Output { key: key.into(), output: name.clone(), path: Default::default() };
                outputs.filter(|(_, output)| self.is_server(&output.entity)).map(|(name, _)| source(name)).collect()
            }
        };
        let secrets = TodaysSecrets { declared: self.declared, owner_scope: self.owner_scope };
        let mut found = Vec::new();
        for source in &sources {
            let Source::Output { key: unit, .. } = source else { continue };
            let recorded = self.declared.shared.resolve(source, self.ledger).unwrap_or_default();
            let today = secrets.wire_with_todays_secrets(self.ledger, source, &recorded);
            if self.applied(unit).is_some() {
                found.extend(servers_in(&today).map(|server| (unit.clone(), server.clone(), Some(server.clone()))));
            }
        }
        found
    }

    /// Like `given`. For a composite, those that its units take.
    fn taken(&self, key: &str) -> Result<Vec<(Key, Value, Option<Value>)>, Error> {
        let all_inputs = Template::parse("${{ inputs }}".into()).expect("it is an expression");
        let mut found = Vec::new();
        for (unit, _) in self.ledger.records().filter(|(unit, _)| unit.is_within(key)) {
            let component = self.applied(unit).and_then(|_| self.component(unit).ok());
            let specs = component.into_iter().flat_map(|component| &component.inputs);
            let names: Vec<_> = specs.filter(|(_, spec)| self.is_server(&spec.entity)).map(|(name, _)| name).collect();
            if names.is_empty() {
                continue;
            }
            let job = self.applied_job(unit);
            let inputs = evaluated(&all_inputs, &job.applied_scope().map_err(refused)?, "inputs")?;
            let servers = names.into_iter().filter_map(|name| inputs.as_map()?.get(name)).flat_map(servers_in);
            found.extend(servers.map(|server| (unit.clone(), server.clone(), current_server(&job.wires, server))));
        }
        Ok(found)
    }
}

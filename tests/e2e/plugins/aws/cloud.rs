//! A workspace, and an emulated AWS that is all that it can reach.

use std::{
    cell::RefCell,
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::support::{Process, Ran, Server, Workspace, wait_until};

pub(super) const ACCOUNT: &str = "111111111111";
pub(super) const REGION: &str = "eu-west-1";
/// The provider sleeps for a minute after it has made a load balancer.
const LONG_DEADLINE: Duration = Duration::from_secs(240);

/// Its one project is `p`.
pub(super) struct Cloud {
    /// Commands go through it, so that they share its plugins, each of which takes seconds to start.
    server: RefCell<Option<Server>>,
    pub(super) workspace: Workspace,
    pub(super) ports: [u64; 2],
    instances: Value,
    emulator: RefCell<(Child, BufReader<ChildStdout>)>,
}

impl Cloud {
    /// The account `main` is declared, and has keys.
    pub(super) fn start() -> Cloud {
        let python = std::env::var("TEST_MOTO_PYTHON").expect("run this test through tests/run or tests/with-tools");
        let closed = [
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_ACCESS_KEY_ID", "AKIAAMBIENT"),
            ("AWS_SECRET_ACCESS_KEY", "secret-of-AKIAAMBIENT"),
            ("AWS_CONFIG_FILE", "/dev/null"),
            ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
        ];
        let mut command = Command::new(python);
        command.args(["-c", include_str!("emulator.py")]).env_clear().envs(closed);
        command.env("MOTO_EC2_LOAD_DEFAULT_AMIS", "false");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap());
        let ports: [u64; 2] = serde_json::from_value(reply(&mut output).unwrap()).unwrap();

        let url = format!("http://127.0.0.1:{}", ports[0]);
        let led = ["AWS_ENDPOINT_URL", "HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"].map(|it| (it, &*url));
        let direct = ["NO_PROXY", "no_proxy"].map(|name| (name, "127.0.0.1"));
        let inherited: Vec<_> = std::env::vars().map(|(name, _)| name).filter(|it| it.starts_with("AWS_")).collect();
        let variables = inherited.iter().map(|name| (name.as_str(), "")).chain(closed).chain(led).chain(direct);
        let workspace = variables.fold(Workspace::empty().with_plugins(), |it, (name, value)| it.with_env(name, value));
        let mut cloud = Cloud {
            server: RefCell::default(),
            workspace,
            ports,
            instances: json!({}),
            emulator: RefCell::new((child, output)),
        };
        cloud.set("main", json!({"type": "aws.account", "args": {"region": REGION, "endpoint": url}}));
        cloud.give_keys("main", "AKIAFIRST", ACCOUNT);
        cloud
    }

    pub(super) fn set_env(&mut self, name: &str, value: &str) {
        self.workspace = std::mem::replace(&mut self.workspace, Workspace::empty()).with_env(name, value);
    }

    #[track_caller]
    pub(super) fn ask(&self, question: Value) -> Value {
        let (child, output) = &mut *self.emulator.borrow_mut();
        writeln!(child.stdin.as_mut().unwrap(), "{question}").unwrap();
        match reply(output) {
            Ok(answer) => answer,
            Err(error) => panic!("{question}: {error}"),
        }
    }

    /// Calls AWS behind Wirebay's back. `what` is as in `ec2 describe_vpcs`.
    #[track_caller]
    pub(super) fn call(&self, what: &str, parameters: Value) -> Value {
        self.call_in(ACCOUNT, REGION, what, parameters)
    }

    #[track_caller]
    pub(super) fn call_in(&self, account: &str, region: &str, what: &str, parameters: Value) -> Value {
        let (service, operation) = what.split_once(' ').unwrap();
        self.ask(json!(["call", account, region, service, operation, parameters]))
    }

    /// Issues a pair of keys, and sets it on an instance.
    pub(super) fn give_keys(&self, instance: &str, id: &str, account: &str) {
        self.ask(json!(["key", id, account]));
        for (name, value) in [("accessKeyId", id), ("secretAccessKey", &format!("secret-of-{id}"))] {
            self.workspace.run_with_input(&format!("secret set p {instance} {name}"), value).ok();
        }
    }

    /// Those that Wirebay and its plugins have made since the last call.
    pub(super) fn requests(&self) -> Vec<Value> {
        let drained = self.ask(json!(["drain"]));
        assert_eq!(drained["strays"], json!([]), "something reached for another host");
        drained["requests"].as_array().unwrap().clone()
    }

    /// The actions of those of the requests that change something.
    pub(super) fn writes(&self) -> Vec<String> {
        let actions = self.requests().into_iter().map(|request| request["action"].as_str().unwrap().to_owned());
        let reads = ["Describe", "Get", "List", "GET", "HEAD"];
        actions.filter(|action| !reads.iter().any(|read| action.starts_with(read))).collect()
    }

    pub(super) fn set(&mut self, id: &str, instance: Value) {
        self.instances[id] = instance;
        self.workspace.write("projects/p.yaml", json!({"version": 1, "instances": self.instances}).to_string());
    }

    /// Declares `aws.COMPONENT`, in the account `main` unless `inputs` names another.
    pub(super) fn add(&mut self, id: &str, component: &str, args: Value, mut inputs: Value) {
        inputs.as_object_mut().unwrap().entry("account").or_insert("main.account".into());
        self.set(id, json!({"type": format!("aws.{component}"), "args": args, "inputs": inputs}));
    }

    pub(super) fn edit(&mut self, id: &str, args: Value) {
        let mut instance = self.instances[id].clone();
        instance["args"].as_object_mut().unwrap().extend(args.as_object().unwrap().clone());
        self.set(id, instance);
    }

    /// `line` is a command with the project left out, such as `destroy --all`.
    pub(super) fn launch(&self, line: &str) -> Process {
        self.server.borrow_mut().get_or_insert_with(|| self.workspace.serve());
        let (command, rest) = line.split_once(' ').unwrap_or((line, ""));
        self.workspace.start(&format!("{command} p {rest} --yes --json"))
    }

    /// With SIGKILL.
    pub(super) fn kill_wirebay(&self) {
        self.server.take();
        wait_until("the plugins to end", || self.workspace.processes().is_empty());
    }

    #[track_caller]
    pub(super) fn operate(&self, line: &str) -> Ran {
        let mut process = self.launch(line);
        wait_long(line, || process.has_ended());
        process.wait()
    }

    #[track_caller]
    pub(super) fn outputs(&self, id: &str) -> Value {
        self.workspace.run(&format!("outputs p {id} --json")).ok().json()
    }

    /// The keys are lost with it, and are given again.
    pub(super) fn lose_state(&self) {
        self.kill_wirebay();
        for entry in std::fs::read_dir(self.workspace.path(".wirebay")).unwrap().map(Result::unwrap) {
            if entry.file_name().to_string_lossy().starts_with("state") {
                std::fs::remove_file(entry.path()).unwrap();
            }
        }
        self.give_keys("main", "AKIAFIRST", ACCOUNT);
    }
}

impl Drop for Cloud {
    fn drop(&mut self) {
        let (child, _) = self.emulator.get_mut();
        _ = child.kill();
        _ = child.wait();
    }
}

#[track_caller]
pub(super) fn wait_long(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < LONG_DEADLINE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

fn reply(output: &mut impl BufRead) -> Result<Value, String> {
    let mut line = String::new();
    output.read_line(&mut line).unwrap();
    let mut reply: Value = serde_json::from_str(&line).expect("the emulator has ended");
    match reply["error"].as_str() {
        Some(error) => Err(error.to_owned()),
        None => Ok(reply["ok"].take()),
    }
}

/// `field` of each item, as text, sorted.
#[track_caller]
pub(super) fn column(items: &Value, field: &str) -> Vec<String> {
    let text = |item: &Value| item[field].as_str().map_or_else(|| item[field].to_string(), str::to_owned);
    let mut column: Vec<_> =
        items.as_array().unwrap_or_else(|| panic!("{items} is no list")).iter().map(text).collect();
    column.sort();
    column
}

/// AWS's list of `Key` and `Value` as a map.
#[track_caller]
pub(super) fn pairs(list: &Value) -> Value {
    let pair = |it: &Value| (it["Key"].as_str().unwrap().to_owned(), it["Value"].clone());
    list.as_array().unwrap().iter().map(pair).collect()
}

/// The tags besides the ownership mark, which must be among them.
#[track_caller]
pub(super) fn marked(tags: &Value) -> Value {
    let mut tags = if tags.is_array() { pairs(tags) } else { tags.clone() };
    let mark = tags.as_object_mut().unwrap().remove("wirebay");
    assert!(mark.is_some_and(|mark| mark.as_str().unwrap().starts_with("wirebay/")), "{tags} has no mark");
    tags
}

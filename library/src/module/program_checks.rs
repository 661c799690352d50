//! Checks a module's variables and outputs against its program's code, which is edited separately.

use crate::{
    Schema, Tool, Value, nearest,
    program::{Attributes, Declarations, Snapshot, arg_path, assigned, is_auto_vars},
    wrap::{constant, is_sensitive, literal_exports, type_schema},
    yaml::{Node, Reader},
};

/// The longest default that a warning quotes.
const MAX_QUOTED: usize = 80;

/// The names that `program.NAME` can have.
pub(super) struct ProgramOutputs {
    tool: Tool,
    names: Vec<String>,
}

impl ProgramOutputs {
    pub(super) fn check(&self, reader: &mut Reader, node: &Node, name: &str) {
        if self.names.iter().any(|known| known == name) {
            return;
        }
        let hint = Some(nearest(name, self.names.iter().map(String::as_str))).filter(|hint| !hint.is_empty());
        let hint = hint.unwrap_or_else(|| match self.names.len() {
            1..=12 => format!("; it has {}", self.names.join(", ")),
            _ => String::new(),
        });
        match self.tool {
            Tool::Tofu => reader.fail(node, format_args!("the code declares no output `{name}`{hint}")),
            // Only a warning, since scanning the source misses an export whose name is computed.
            Tool::Pulumi => reader.warn(node, format_args!("no export `{name}` is spelled out in the code{hint}")),
        }
    }
}

/// Checks the variables that the body passes, and returns the program's outputs if its files declare them.
pub(super) fn check(reader: &mut Reader, component: &Node, tool: Tool, snapshot: &Snapshot) -> Option<ProgramOutputs> {
    let dir = snapshot.dir();
    if tool == Tool::Pulumi {
        return Some(ProgramOutputs { tool, names: literal_exports(dir, snapshot) }).filter(|it| !it.names.is_empty());
    }
    let (declared, body) = (Declarations::read(snapshot.files_in(dir)), component.get(tool.name())?);
    if !declared.faults.is_empty() {
        return None;
    }
    for (name, passed) in body.get("vars").into_iter().flat_map(Node::members) {
        if let (Some(variable), Some(default)) = (declared.variables.get(name), arg_default(component, passed)) {
            check_default(reader, name, variable, default);
        }
    }
    check_required(reader, body, &declared, snapshot.files_in(dir));
    Some(ProgramOutputs { tool, names: declared.outputs.into_keys().collect() })
}

fn arg_default<'a>(component: &'a Node, passed: &Node) -> Option<&'a Node> {
    let value = passed.value();
    let (Some(name), false) = arg_path(&value)? else { return None };
    component.get("args")?.get(name)?.get("default")
}

fn check_default(reader: &mut Reader, name: &str, variable: &Attributes, ours: &Node) {
    let Some(theirs) = variable.get("default").and_then(constant) else { return };
    let schema = variable.get("type").and_then(|it| Schema::new(type_schema(it)).ok());
    let typed = |value: Value| schema.as_ref().and_then(|schema| schema.read(&value).ok()).unwrap_or(value);
    if is_same(&typed(ours.value()), &typed(theirs.clone().into())) {
        return;
    }
    let quoted = Some(theirs.to_string()).filter(|text| !is_sensitive(variable) && text.len() <= MAX_QUOTED);
    let default = quoted.map_or("another default".to_owned(), |text| format!("the default {text}"));
    reader.warn(
        ours,
        format_args!(
            "the variable `{name}` has {default} in the code, but this one counts; make them equal, or give the arg \
             `optional: true` and no default"
        ),
    );
}

/// Compares loosely, since OpenTofu converts between strings, numbers and booleans.
fn is_same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Number(a), Value::Number(b)) => a.as_str().parse::<f64>().ok() == b.as_str().parse().ok(),
        (Value::List(a), Value::List(b)) => a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| is_same(a, b)),
        (Value::Map(a), Value::Map(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| is_same(a, b)))
        }
        _ => one == other || one.as_text().is_some_and(|text| Some(text) == other.as_text()),
    }
}

fn check_required<'a>(
    reader: &mut Reader,
    body: &Node,
    declared: &Declarations,
    files: impl Iterator<Item = (&'a str, &'a [u8])>,
) {
    let [vars, env] = ["vars", "env"].map(|key| body.get(key));
    // A computed map, or a file that does not parse, may set any variable.
    if vars.into_iter().chain(env).any(|node| !node.is_map()) {
        return;
    }
    let filed = files.filter(|(name, _)| is_auto_vars(name)).map(|(name, content)| assigned(name, content));
    let Ok(filed) = filed.collect::<Result<Vec<_>, _>>().map(|names| names.concat()) else { return };
    let gives = |map: Option<&Node>, key: &str| map.is_some_and(|map| map.get(key).is_some());
    for (name, _) in declared.variables.iter().filter(|(_, variable)| !variable.contains_key("default")) {
        if !filed.contains(name) && !gives(vars, name) && !gives(env, &format!("TF_VAR_{name}")) {
            reader.warn(
                vars.unwrap_or(body),
                format_args!(
                    "the code requires the variable `{name}`; unless the environment sets TF_VAR_{name}, add it under \
                     `vars`, or wrap the code again"
                ),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{
        Problem,
        testing::{load, only, workspace},
    };

    fn problems(component: &str, code: &[(&str, &str)]) -> Vec<Problem> {
        let module = format!("components:\n  a: {{{component}}}");
        load(workspace(&[&[("module.yaml", module.as_str())], code].concat())).problems
    }

    #[test]
    fn a_default_that_differs_from_the_codes_is_a_warning() {
        let module = r#"args: {n: {default: 2}}, tofu: {dir: code, vars: {size: "${{ args.n }}"}}"#;
        let with = |body: &str| problems(module, &[("code/a.tf", &format!("variable \"size\" {{\n{body}\n}}"))]);
        for same in ["default = 2", "default = 2.0", "type = string\ndefault = \"2\"", ""] {
            assert_eq!(with(same), [], "{same}");
        }
        assert!(!only(&with("default = 3"), "`args.n.default`: the variable `size` has the default 3").is_error());
        assert!(!only(&with("default = 4711\nsensitive = true"), "another default").message.contains("4711"));
    }

    #[test]
    fn a_required_variable_that_nothing_gives_is_a_warning() {
        let main = ["a", "b", "c", "d"].map(|name| format!("variable \"{name}\" {{}}\n")).concat();
        let code = [("code/a.tf", main.as_str()), ("code/terraform.tfvars", "b = 1")];
        let found = problems("tofu: {dir: code, vars: {a: 1}, env: {TF_VAR_c: x}}", &code);
        assert!(!only(&found, "requires the variable `d`").is_error());
        assert_eq!(problems(r#"tofu: {dir: code, vars: "${{ args }}"}"#, &code), []);
    }

    #[test]
    fn a_read_of_an_output_that_the_code_lacks_names_the_nearest() {
        let outputs = r#"outputs: {p: {entity: any, value: "${{ program.?port.orValue(null) }}"}}"#;
        let tofu = |main| problems(&format!("tofu: {{dir: code}}, {outputs}"), &[("code/a.tf", main)]);
        assert!(only(&tofu("output \"ports\" { value = 1 }"), "no output `port`; did you mean `ports`?").is_error());
        assert_eq!([tofu("output \"port\" { value = 1 }"), tofu("output {{")], [[], []]);

        let pulumi = |main| {
            let code = [("code/Pulumi.yaml", "name: a\nruntime: python"), ("code/__main__.py", main)];
            problems(&format!("pulumi: {{dir: code}}, {outputs}"), &code)
        };
        assert!(!only(&pulumi("pulumi.export('ports', 1)"), "did you mean `ports`?").is_error());
        assert_eq!([pulumi("pulumi.export('port', 1)"), pulumi("pulumi.export(name, 1)")], [[], []]);
    }
}

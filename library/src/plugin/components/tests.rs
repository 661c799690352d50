use std::sync::Arc;

use serde_json::{Value as Json, json};

use crate::{
    Block, Blueprint, Field, Graph, Library, Map, Nesting, PinnedPlugin, PluginSchema, Scope, Shape, Type, TypeSchema,
    Value,
    testing::{TYPES, only, workspace},
};

/// `flags` are words such as `required sensitive`.
fn field(shape: Shape, flags: &str) -> Field {
    let [required, optional, computed, sensitive, write_only, deprecated] =
        ["required", "optional", "computed", "sensitive", "write-only", "deprecated"].map(|flag| flags.contains(flag));
    Field { shape, description: String::new(), required, optional, computed, sensitive, write_only, deprecated }
}

fn text(flags: &str) -> Field {
    field(Shape::default(), flags)
}

fn block<const N: usize>(fields: [(&str, Field); N]) -> Block {
    Block { fields: fields.into_iter().map(|(name, field)| (name.to_owned(), field)).collect(), ..Block::default() }
}

fn list(most: u64, flags: &str, block: Block) -> Field {
    field(Shape::Nested { nesting: Nesting::List, block, is_block: true, most }, flags)
}

fn server() -> Block {
    let login = || block([("name", text("optional")), ("password", text("required sensitive"))]);
    block([
        ("id", text("optional computed")),
        ("arn", text("computed")),
        ("size", field(Shape::Typed(Type::Number), "required")),
        ("old", text("optional deprecated")),
        ("extra", field(Shape::Typed(Type::Dynamic), "optional")),
        ("token", text("optional write-only")),
        ("env", field(Shape::Typed(Type::Map(Type::String.into())), "optional sensitive")),
        ("admin", list(1, "optional", login())),
        ("user", list(0, "optional", login())),
    ])
}

fn with_plugin(module: &str, schema: Result<PluginSchema, String>) -> Library {
    let added = Some(("x".to_owned(), schema.map(Arc::new)));
    let pins = [PinnedPlugin { plugin: "acme/x".parse().unwrap(), version: "1.0.0".into(), added }];
    let folder = workspace(&[("module.yaml", &format!("version: 1\n{module}"))]);
    let mut library = Library::load_with_plugins(folder.path(), &["library".into()], TYPES, Ok(&pins));
    library.problems.retain(|problem| !problem.to_string().starts_with("std:"));
    library
}

fn schema(types: impl IntoIterator<Item = (String, Block)>) -> PluginSchema {
    let resources = types.into_iter().map(|(name, block)| (name, TypeSchema { block, ..TypeSchema::default() }));
    PluginSchema { resources: resources.collect(), ..PluginSchema::default() }
}

fn of(block: Block) -> Library {
    with_plugin("", Ok(schema([("x_it".to_owned(), block)])))
}

fn shown(library: &Library) -> Json {
    json!(library.require("x.x_it").unwrap())
}

fn keys(map: &Json) -> Vec<&str> {
    map.as_object().unwrap().keys().map(String::as_str).collect()
}

/// What the plugin would be given.
fn configured(library: &Library, args: Json, secrets: &[(&str, Value)]) -> Result<Value, String> {
    let component = library.require("x.x_it").unwrap();
    let args: Map = component.args.keys().map(|name| (name.clone(), args[name].clone().into())).collect();
    let mut all: Map = component.secrets.keys().map(|name| (name.clone(), Value::Null)).collect();
    all.extend(secrets.iter().map(|(name, value)| ((*name).to_owned(), Value::secret(value.clone()))));
    let definition = component.definition.as_ref().unwrap();
    let scope = Scope::new(definition.files.clone()).with("args", args).with("secrets", all);
    definition.resources().next().unwrap().1.with.eval(&scope).map_err(|error| error.message)
}

#[test]
fn what_can_be_set_is_an_arg_or_a_secret_and_what_is_kept_is_an_output() {
    let it = shown(&of(server()));
    assert_eq!(keys(&it["args"]), ["size", "admin", "extra", "old", "user", "importId"]);
    assert_eq!(keys(&it["secrets"]), ["admin-password", "env", "token", "user-password", "user-password--each"]);
    assert_eq!(it["args"]["size"], json!({"schema": {"type": "number"}, "required": true}));
    assert_eq!(it["args"]["extra"], json!({"schema": {}, "required": false}));
    assert_eq!(it["args"]["old"]["schema"]["deprecated"], true);
    let login = json!({"type": "object", "properties": {"name": {"type": "string"}}, "additionalProperties": false});
    assert_eq!(it["args"]["admin"]["schema"], login);
    assert_eq!(it["args"]["user"]["schema"], json!({"type": "array", "items": login}));
    let outputs = &it["outputs"];
    assert_eq!(keys(outputs), ["allAttributes", "arn", "admin", "env", "extra", "id", "old", "size", "user"]);
    let ports: Vec<_> = keys(outputs).into_iter().filter(|name| outputs[*name]["folded"] != true).collect();
    assert_eq!(ports, ["allAttributes", "id"]);
}

#[test]
fn secrets_go_back_to_their_places_and_leave_their_neighbours_plain() {
    let library = of(server());
    let users = json!({"user": [{"name": "a"}, {"name": "b"}]});
    let bare = configured(&library, users.clone(), &[]).unwrap();
    assert!(!bare.has_secret());
    assert_eq!((&bare.shown()["admin"], &bare.shown()["user"]), (&Json::Null, &users["user"]));

    let secrets = [
        ("admin-password", "[1".into()),
        ("env", r#"{"A": "2"}"#.into()),
        ("user-password", "same".into()),
        ("user-password--each", r#"[null, "own"]"#.into()),
    ];
    let full = configured(&library, users.clone(), &secrets).unwrap();
    let (masked, clear) = (full.shown(), full.revealed().shown());
    assert_eq!((&clear["admin"], &clear["env"]), (&json!({"password": "[1"}), &json!({"A": "2"})));
    assert_eq!(clear["user"], json!([{"name": "a", "password": "same"}, {"name": "b", "password": "own"}]));
    assert_eq!(masked["user"][1], json!({"name": "b", "password": Value::secret("").shown()}));

    let unknown = configured(&library, users.clone(), &[("user-password--each", Value::Unknown)]).unwrap();
    assert!(unknown.has_unknown() && unknown.shown()["user"][0]["name"] == "a");
    let error = configured(&library, users, &[("user-password--each", r#""hunter2""#.into())]).unwrap_err();
    assert!(error.contains("must be a list") && !error.contains("hunter2"), "{error}");
}

#[test]
fn a_required_block_of_secrets_asks_for_those_and_for_no_arg() {
    let it = shown(&of(block([("auth", list(1, "required", block([("key", text("required sensitive"))])))])));
    assert_eq!(
        (&it["args"]["auth"]["required"], &it["secrets"]["auth-key"]["optional"]),
        (&json!(false), &json!(false))
    );
}

#[test]
fn a_deep_block_is_cut_off_but_never_above_a_secret() {
    let levels = |flags| {
        let deep =
            (0..12).fold(block([("leaf", text(flags))]), |it, _| block([("statement", list(1, "optional", it))]));
        let it = shown(&of(deep));
        (it["args"].to_string().matches("properties").count(), keys(&it["secrets"]).len())
    };
    assert_eq!([levels("optional"), levels("optional sensitive")], [(6, 0), (12, 1)]);
}

#[test]
fn text_from_a_schema_stays_text_and_makes_nothing_outdated() {
    let described = |words: &str| {
        let odd = Field { description: words.to_owned(), ..text("optional") };
        of(Block { description: words.to_owned(), ..block([("a\" }} ${{ b", odd), ("importId", text("optional"))]) })
    };
    let (one, other) = (described("${{ secrets.x }}"), described("Other"));
    assert_eq!(shown(&one)["description"], "${{ secrets.x }}");
    assert_eq!(keys(&shown(&one)["args"]).len(), 3);
    let digest = |library: &Library| library.get("x.x_it").unwrap().definition.as_ref().unwrap().id.clone();
    assert_eq!(digest(&one), digest(&other));
}

#[test]
fn what_a_provider_requires_is_left_to_its_plugin() {
    let login = list(1, "required", block([("user", text("required"))]));
    let provider = block([("host", text("required")), ("login", login), ("password", text("required sensitive"))]);
    let library = with_plugin("", Ok(PluginSchema { provider, ..schema([("x_it".to_owned(), server())]) }));
    let provider = json!(library.require("x.provider").unwrap());
    assert_eq!((keys(&provider["args"]), keys(&provider["secrets"])), (vec!["host", "login"], vec!["password"]));
    assert_eq!(provider["secrets"]["password"]["optional"], true);
    let graph = expanded(&library, "{a: {type: x.provider}, b: {type: x.provider, args: {login: {}}}, c: {IT}}");
    assert_eq!(graph.all_problems().count(), 0);
}

/// `IT` stands for the type and the args of a resource's card.
fn expanded(library: &Library, instances: &str) -> Graph {
    let text = format!("instances: {}", instances.replace("IT", "type: x.x_it, args: {size: 1}"));
    Graph::expand("p", &Blueprint::parse("p.yaml", text.as_bytes()).unwrap(), library)
}

#[test]
fn a_card_with_options_has_a_definition_of_its_own_and_one_without_keeps_its_components() {
    let library = of(server());
    let graph = expanded(&library, "{a: {IT}, b: {IT, retain: no}, c: {IT, retain: true}, d: {IT, mark: false}}");
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|key| &graph.unit(key).unwrap().definition);
    let shared = library.get("x.x_it").unwrap().definition.as_ref().unwrap();
    assert!(Arc::ptr_eq(a, shared) && Arc::ptr_eq(b, shared));
    assert!(a.id != c.id && a.id != d.id && c.id != d.id);
    assert_eq!(Vec::from_iter(d.changed_options(c)), ["mark", "retain"]);
}

#[test]
fn a_composites_children_take_the_options_and_its_module_is_checked_for_them() {
    let module = |options: &str| {
        let child = format!("{{type: x.x_it, args: {{size: 1}}, forEach: [a, b], {options}}}");
        let module = format!("components:\n  t.both: {{instances: {{it: {child}}}}}");
        with_plugin(&module, Ok(schema([("x_it".to_owned(), server())])))
    };
    let graph = expanded(&module(r#"ignoreChanges: size, retain: "${{ each.key == 'a' }}""#), "{t: {type: t.both}}");
    let options = ["t.it.a", "t.it.b"].map(|key| json!(graph.unit(key).unwrap().definition.options));
    assert_eq!(options, [json!({"ignoreChanges": ["size"], "retain": true}), json!({"ignoreChanges": ["size"]})]);
    only(&module("ignoreChanges: [sise]").problems, "has no attribute `sise`; did you mean `size`?");
    only(&module("parallelism: 2").problems, "only the card of a plugin's provider takes this");
}

#[test]
fn only_what_is_used_is_built_and_a_modules_type_wins() {
    let module = "components:\n  x.x_0: {title: Mine}\n  t.both: {instances: {a: {type: x.x_1, args: {size: 1}}}}";
    let library = with_plugin(module, Ok(schema((0..201).map(|number| (format!("x_{number}"), server())))));
    assert_eq!(library.problems, []);
    let blueprint = Blueprint::parse("p.yaml", b"instances: {a: {type: t.both}, b: {type: x.x_2, args: {size: 1}}}");
    assert_eq!(Graph::expand("p", &blueprint.unwrap(), &library).nodes.len(), 3);
    let listed = library.listed().components;
    assert_eq!(library.built(), ["x.provider", "x.x_1", "x.x_2"]);
    assert_eq!((listed["x.x_0"].title.as_str(), library.get("x.x_0").unwrap().title.as_str()), ("Mine", "Mine"));
    assert!(listed["x.x_200"].stub && !listed["x.provider"].stub);
    assert!(library.require("x.x_2000").unwrap_err().ends_with("did you mean `x.x_200`?"));
    assert!(library.require("y.y_it").unwrap_err().contains("wirebay plugin add"));
}

#[test]
fn a_plugin_that_cannot_be_had_is_a_problem_and_its_types_say_why() {
    let library = with_plugin("", Err("the mirror lacks it".into()));
    only(&library.problems, "wirebay.lock: the plugin acme/x 1.0.0 cannot be had: the mirror lacks it");
    assert!(library.require("x.x_it").unwrap_err().ends_with("the mirror lacks it"));
    assert_eq!(library.pins.len(), 1);
}

#[test]
fn a_description_loses_its_markup_and_has_its_asides_last() {
    let text =
        super::arg_schema::description("-> An aside.\n\nA **key**, as in [RFC 1](https://a.test) and `b`.", false);
    assert_eq!(text.unwrap(), "A key, as in RFC 1 and `b`.\n\nAn aside.");
}

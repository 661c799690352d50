use wirebay_library::{Type, Verb};

use super::*;
use crate::drivers::plugin::host::State;

fn with(mut value: Value, path: &str, new: impl Into<Value>) -> Value {
    assert!(path.parse::<wirebay_library::ValuePath>().unwrap().set(&mut value, new.into()));
    value
}

fn at(value: &Value, name: &str) -> Value {
    value.as_map().unwrap()[name].clone()
}

#[tokio::test]
async fn an_object_is_planned_made_read_upgraded_and_deleted_over_protocol_5() {
    let (workspace, random, name) = (Workspace::new(), real("random"), "random_integer");
    let pool = workspace.pool(Limits::default());
    let (schema, plugin) = (pool.load(&random).await.unwrap().schema, connect(&pool, "a", &random).await);
    let kind = schema.resources.get(name).unwrap();
    let big = 9_007_199_254_740_993_i64;
    let (none, wanted) = (State::default(), config(&kind.block, json!({"min": big, "max": big})));

    sound(plugin.validate(Verb::Manage, name, &wanted).await);
    let plan = sound(plugin.plan(name, &none, &wanted, &wanted).await);
    assert_eq!(at(&plan.state.value, "result"), Value::Unknown);
    let made = sound(plugin.apply(name, &none, &plan.state, &wanted).await);
    assert_eq!(at(&made.value, "result"), big.into());
    assert_eq!(sound(plugin.read(name, &made).await), made);

    let plan = plugin.plan(name, &made, &with(made.value.clone(), "min", 1_i64), &with(wanted, "min", 1_i64)).await;
    assert_eq!(sound(plan).requires_replace, ["min".parse().unwrap()]);

    let older = State { value: with(made.value.clone(), "dropped", true), ..made.clone() };
    assert_eq!(sound(plugin.upgrade(name, &older, kind.version, 0).await), made);
    let refusal = plugin.upgrade(name, &made, kind.version + 1, 0).await.unwrap_err();
    assert!(refusal.ends_with("upgrade the plugin"), "{refusal}");

    assert_eq!(sound(plugin.apply(name, &made, &none, &Value::Null).await).value, Value::Null);
    assert_eq!(at(&sound(plugin.import(name, "3,1,5").await)[0].value, "result"), 3_i64.into());
}

#[tokio::test]
async fn a_diagnostic_and_a_misfit_name_their_attribute() {
    let (workspace, random, name) = (Workspace::new(), real("random"), "random_password");
    let pool = workspace.pool(Limits::default());
    let (schema, plugin) = (pool.load(&random).await.unwrap().schema, connect(&pool, "a", &random).await);
    let block = &schema.resources.get(name).unwrap().block;
    assert!(block.fields["result"].sensitive && block.fields["result"].computed && block.fields["length"].required);

    let refused = plugin.validate(Verb::Manage, name, &config(block, json!({"length": 0}))).await.unwrap().diagnostics;
    assert_eq!((refused[0].is_error, refused[0].path.to_string().as_str()), (true, "length"));
    let misfit = plugin.validate(Verb::Manage, name, &config(block, json!({"length": "x"}))).await.unwrap_err();
    assert!(misfit.ends_with("`length` must be a number, but is a string"), "{misfit}");
}

#[tokio::test]
async fn a_data_source_is_read_in_the_workspace() {
    let (workspace, local) = (Workspace::new(), real("local"));
    // Its answer is over gRPC's usual limit of 4 MiB.
    let content = "x".repeat(3 << 20);
    fs::write(workspace.path("note"), &content).unwrap();
    let pool = workspace.pool(Limits::default());
    let (schema, plugin) = (pool.load(&local).await.unwrap().schema, connect(&pool, "a", &local).await);
    let wanted = config(&schema.data_sources.get("local_file").unwrap().block, json!({"filename": "note"}));
    sound(plugin.validate(Verb::Read, "local_file", &wanted).await);
    assert!(at(&sound(plugin.read_data("local_file", &wanted).await), "content").as_str() == Some(&content));
}

#[tokio::test]
async fn write_only_attributes_are_known_over_protocol_5() {
    let (workspace, postgresql, name) = (Workspace::new(), real("postgresql"), "postgresql_role");
    let schema = workspace.pool(Limits::default()).load(&postgresql).await.unwrap().schema;
    let fields = &schema.resources.get(name).unwrap().block.fields;
    assert_eq!((fields["password_wo"].write_only, fields["password"].write_only), (true, false));
}

#[tokio::test]
async fn protocol_6_gives_its_schemas_validates_and_upgrades_an_identity() {
    let (workspace, kubernetes, name) = (Workspace::new(), real("kubernetes"), "kubernetes_secret_v1");
    let pool = workspace.pool(Limits::default());
    let (schema, plugin) = (pool.load(&kubernetes).await.unwrap().schema, connect(&pool, "a", &kubernetes).await);
    assert!(schema.resources.names().all(|name| schema.resources.get(name).is_some()));
    let manifest = &schema.resources.get("kubernetes_manifest").unwrap().block.fields;
    assert_eq!(manifest["manifest"].shape, Shape::Typed(Type::Dynamic));
    assert!(matches!(
        manifest["wait_for"].shape,
        Shape::Typed(Type::Object(_)) | Shape::Nested { is_block: false, .. }
    ));

    let secret = schema.resources.get(name).unwrap();
    assert!(secret.block.fields["data_wo"].write_only && secret.block.fields["metadata"].required);
    let Shape::Nested { nesting: Nesting::List, block: metadata, is_block: true, most: 1 } =
        &secret.block.fields["metadata"].shape
    else {
        panic!("metadata is not one block");
    };
    let named = |name: &str| {
        let metadata = config(metadata, json!({"name": name})).shown();
        config(&secret.block, json!({"metadata": [metadata], "data_wo": {"a": "b"}, "data_wo_revision": 1}))
    };
    sound(plugin.validate(Verb::Manage, name, &named("fine")).await);
    let refused = plugin.validate(Verb::Manage, name, &named("Not Fine")).await.unwrap().diagnostics;
    assert_eq!(refused[0].path.to_string(), "metadata[0].name");

    let (identity_version, _) = secret.identity.as_ref().unwrap();
    let identity = Value::from(json!({"api_version": "v1", "kind": "Secret", "name": "fine", "namespace": "default"}));
    let state = State { value: named("fine"), private: b"kept".to_vec(), identity: identity.clone() };
    for written_with in [*identity_version, identity_version - 1] {
        let upgraded = sound(plugin.upgrade(name, &state, secret.version, written_with).await);
        assert_eq!((&upgraded.identity, &upgraded.private), (&identity, &state.private));
    }
    assert!(plugin.upgrade(name, &state, secret.version, identity_version + 1).await.is_err());
}

#[tokio::test]
async fn a_plugin_looks_inside_a_dynamic_value() {
    let (workspace, kubernetes, name) = (Workspace::new(), real("kubernetes"), "kubernetes_manifest");
    let pool = workspace.pool(Limits::default());
    let (schema, plugin) = (pool.load(&kubernetes).await.unwrap().schema, connect(&pool, "a", &kubernetes).await);
    let manifest = json!({
        "type": ["object", {"apiVersion": "string", "metadata": ["map", "string"]}],
        "value": {"apiVersion": "v1", "metadata": {"name": "a"}},
    });
    let wanted = config(&schema.resources.get(name).unwrap().block, json!({"manifest": manifest}));
    let refused = plugin.validate(Verb::Manage, name, &wanted).await.unwrap().diagnostics;
    assert!(matches!(&refused[..], [only] if only.detail.contains("kind")), "{refused:?}");
}

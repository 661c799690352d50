use serde_json::json;
use wirebay_library::{Block, Value};

use super::{
    conform::{conform, conform_provider},
    ownership_tag::{self, tag},
    protocol_value::{proposed, to_plain, to_protocol, with_secrecy},
    value_type::ValueType,
};
use crate::{Find, MarkLocation, Owner, PluginBinding};

fn block() -> Block {
    let text = json!({"typed": "string"});
    let rule = json!({"fields": {
        "port": {"shape": {"typed": "number"}, "required": true},
        "id": {"shape": text, "computed": true},
        "key": {"shape": text, "optional": true, "sensitive": true},
    }});
    let nested = |nesting| json!({"nested": {"nesting": nesting, "block": rule, "is_block": true, "most": 2}});
    let fields = json!({
        "name": {"shape": text, "required": true},
        "arn": {"shape": text, "computed": true},
        "zone": {"shape": text, "optional": true, "computed": true},
        "on": {"shape": {"typed": "bool"}, "optional": true},
        "token": {"shape": text, "optional": true, "writeOnly": true},
        "body": {"shape": {"typed": "dynamic"}, "optional": true},
        "rule": {"shape": nested("set"), "optional": true},
        "step": {"shape": nested("list"), "optional": true},
    });
    serde_json::from_value(json!({"fields": fields})).unwrap()
}

fn encoded(json: serde_json::Value) -> Value {
    to_protocol(ValueType::Block(&block()), &json.into())
}

#[test]
fn scalars_are_converted_one_block_stands_for_a_list_and_sensitive_values_turn_secret() {
    let given = json!({"name": 1.10, "on": "true", "zone": null, "token": "t", "step": {"port": "80", "key": "k"}});
    let read = Value::from(conform("thing", &block(), &given.into()).unwrap());
    let secret = json!({"$secret": true});
    assert_eq!(
        read.shown(),
        json!({"name": "1.1", "on": true, "token": secret, "step": [{"port": 80, "key": secret}]})
    );
}

#[test]
fn every_mistake_is_named_at_its_attribute() {
    let given = json!({"nmae": "a", "arn": "b", "on": [], "step": [{"port": "x"}, {}], "rule": [{"port": 1}, {"port": 2}, {"port": 3}]});
    let faults = conform("thing", &block(), &given.into()).unwrap_err();
    let expected = [
        "thing has no attribute `nmae`; did you mean `name`?",
        "`arn` of thing is a result, and cannot be set",
        "`on` of thing must be true or false, not a list",
        "`step[0].port` of thing must be a number, not a string",
        "`step[1]` of thing needs `port`",
        "`rule` of thing takes at most 2, not 3",
        "thing needs `name`",
    ];
    assert_eq!(faults, expected.join("; "));
}

#[test]
fn what_a_provider_lacks_is_left_to_its_plugin_at_every_level() {
    let read = conform_provider("it", &block(), &json!({"step": [{}]}).into()).unwrap();
    assert_eq!(Value::from(read).shown(), json!({"step": [{}]}));
    assert!(conform_provider("it", &block(), &json!({"nmae": "a"}).into()).unwrap_err().contains("did you mean"));
}

fn declared(plugin: &str) -> PluginBinding {
    let mark = MarkLocation::Tags { requested: false };
    PluginBinding { mark, ..PluginBinding::new(plugin.parse().unwrap(), Value::Null) }
}

/// Where the mark goes on a type that has these maps of text.
fn tagged(maps: &[&str], given: PluginBinding) -> MarkLocation {
    let map = json!({"shape": {"typed": {"map": "string"}}, "optional": true});
    let fields = serde_json::Value::from_iter(maps.iter().map(|name| (*name, map.clone())));
    let block = serde_json::from_value(json!({"fields": fields})).unwrap();
    ownership_tag::check("it", &block, &given, "ours").unwrap()
}

#[test]
fn tags_get_the_mark_only_where_that_is_known_to_be_safe_or_is_asked_for() {
    let requested = || PluginBinding { mark: MarkLocation::Tags { requested: true }, ..declared("acme/x") };
    let find = Some(Find { with: json!({"tags": {"wirebay": "ours"}}).into(), ..Find::default() });
    let marks = |maps: &[&str], given| ownership_tag::is_marked(&tagged(maps, given));
    assert!(marks(&["tags", "tags_all"], declared("hashicorp/aws")));
    assert!(!marks(&["tags", "tags_all"], PluginBinding { mark: MarkLocation::Nowhere, ..declared("hashicorp/aws") }));
    assert!(!marks(&["tags"], declared("hashicorp/aws")));
    assert!(!marks(&["tags", "tags_all"], declared("hashicorp/google")));
    assert!(marks(&["tags"], requested()));
    assert!(!marks(&["labels"], requested()));
    assert!(marks(&["tags"], PluginBinding { find, ..declared("acme/x") }));
}

#[test]
fn where_no_mark_is_added_an_object_keeps_the_one_that_it_has_and_is_known_by_it() {
    let location = tagged(&["tags"], declared("hashicorp/google"));
    let outcome = |tags: serde_json::Value| {
        let (prior, mut config) = (Value::from(json!({"tags": tags})), Value::from(json!({"tags": {"a": "b"}})));
        ownership_tag::write(&location, "ours", &mut config, || prior.clone());
        (config.shown()["tags"].take(), ownership_tag::owner(&location, "ours", &prior))
    };
    let marked = json!({"a": "b", "wirebay": "ours"});
    assert_eq!(outcome(json!({"wirebay": "ours"})), (marked.clone(), Owner::Us));
    assert_eq!(outcome(json!({"wirebay": "theirs"})), (marked, Owner::Another));
    assert_eq!(outcome(json!(null)), (json!({"a": "b"}), Owner::Unmarked));
}

#[test]
fn a_wire_value_has_every_attribute_and_types_what_is_dynamic() {
    let sent = encoded(json!({"name": "a", "body": {"list": [1, "x"]}}));
    let typed = json!({"type": ["object", {"list": ["tuple", ["number", "string"]]}], "value": {"list": [1, "x"]}});
    let all = json!({"name": "a", "arn": null, "zone": null, "on": null, "token": null, "body": typed, "rule": [], "step": []});
    assert_eq!(sent.shown(), all);
    assert_eq!(to_plain(ValueType::Block(&block()), &sent).shown()["body"], json!({"list": [1, "x"]}));
}

#[test]
fn a_proposal_keeps_what_was_computed_matching_lists_by_place_and_sets_by_content() {
    let rules = json!([{"port": 1, "id": "one"}, {"port": 2, "id": "two"}]);
    let prior = encoded(json!({"name": "a", "arn": "x", "zone": "z", "on": true, "rule": rules, "step": rules}));
    let wanted = json!([{"port": 2}, {"port": 3}]);
    let config = encoded(json!({"name": "b", "token": "t", "rule": wanted, "step": wanted}));
    let expected = encoded(json!({
        "name": "b", "arn": "x", "zone": "z", "token": "t",
        "rule": [{"port": 2, "id": "two"}, {"port": 3}],
        "step": [{"port": 2, "id": "one"}, {"port": 3, "id": "two"}],
    }));
    assert_eq!(proposed(&block(), &prior, &config), expected);
}

#[test]
fn a_result_is_secret_where_the_schema_says_so_or_a_secret_was_given() {
    let state = json!({"name": "a", "on": true, "token": null, "rule": [{"port": 1, "key": "k", "id": "i"}]});
    let rule: Value = [("port".to_owned(), Value::secret(1))].into_iter().collect();
    let given: Value =
        [("on".to_owned(), Value::secret(true)), ("rule".to_owned(), vec![rule].into())].into_iter().collect();
    let secret = json!({"$secret": true});
    assert_eq!(
        with_secrecy(ValueType::Block(&block()), &state.into(), &[&given]).shown(),
        json!({"name": "a", "on": secret, "token": null, "rule": [{"port": secret, "key": secret, "id": "i"}]})
    );
}

#[test]
fn a_tag_holds_only_what_every_service_takes_and_still_tells_marks_apart() {
    assert_eq!(tag("wirebay/o/p/k/subnet[eu-1a]"), "wirebay/o/p/k/subnet:eu-1a");
    let odd = ["wirebay/o/p/k/r[a*b]", "wirebay/o/p/k/r[a?b]", &"x".repeat(300)].map(tag);
    assert!(odd.iter().all(|tag| tag.len() == 40 && tag.starts_with("wirebay/")));
    assert_ne!(odd[0], odd[1]);
}

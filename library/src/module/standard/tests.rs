use include_dir::{DirEntry, File};
use serde_json::json;

use super::*;
use crate::{
    Blueprint, Graph,
    testing::{TYPES, only},
    yaml,
};

const BASE: &str = "
entities: {base.id: {schema: {type: string}}}
components:
  base.leaf:
    args: {bytes: {type: integer, default: 4}}
    resources: {id: {type: random.id, with: {bytes: '${{ args.bytes }}'}}}
    outputs: {id: {entity: base.id, value: '${{ resources.id.hex }}'}}
";
/// Its components come first, in flow style, and one child gets its type by a merge.
const MIDDLE: &str = "
components: {middle.pair: {instances: {a: {<<: {type: base.leaf}, args: {bytes: 8}}},
                           outputs: {id: {entity: base.id, from: a.id}}}}
entities: {middle.id: {extends: base.id}}
";
const TOP: &str = "
components:
    top.stack:
        inputs: {id: {entity: middle.id, optional: true}}
        instances: {pair: {type: middle.pair}}
        outputs: {id: {entity: base.id, from: pair.id}}
";
const UNUSED: &str = "components: {unused.it: {}}";

/// The four modules above, indexed as `build.rs` indexes the real ones.
fn fixture() -> &'static [StandardModule] {
    let leak = |names: Vec<String>| &*names.into_iter().map(|name| &*name.leak()).collect::<Vec<_>>().leak();
    let module = |(path, text): (&'static str, &'static str)| {
        let indexer::Summary { entities, components, child_types } = indexer::summarize(text).unwrap();
        let index = IndexEntry {
            path,
            entities: entities.leak(),
            components: leak(components),
            child_types: leak(child_types),
        };
        let files = Dir::new("", vec![DirEntry::File(File::new(path, text.as_bytes()))].leak());
        StandardModule::new(Box::leak(Box::new(files)), Box::leak(Box::new(index)))
    };
    Vec::from([("top", TOP), ("base", BASE), ("middle", MIDDLE), ("unused", UNUSED)].map(module)).leak()
}

fn own(text: &str) -> [Module; 1] {
    [Module::of(
        &mut FileLoader::new(Origin::Workspace, Path::new("")),
        Path::new("own"),
        "own".into(),
        Ok(text.into()),
    )]
}

fn parsed_paths(modules: &[StandardModule]) -> Vec<&str> {
    modules.iter().filter(|module| module.parsed.get().is_some()).map(|module| module.index.path).collect()
}

/// The library's components and entities as the API shows them, and each definition with its digests.
fn contents(library: &Library) -> serde_json::Value {
    let definitions: BTreeMap<_, _> = library.components.iter().map(|(name, it)| (name, &it.definition)).collect();
    json!({"components": library.components, "entities": library.entities, "definitions": definitions})
}

fn link_eagerly(modules: &[StandardModule], own: &[Module], types: &[ResourceType]) -> Library {
    link::link_into(Library::default(), &modules.iter().map(StandardModule::parsed).collect::<Vec<_>>(), own, types)
}

#[test]
fn a_standard_composite_uses_the_components_and_entities_of_other_standard_modules() {
    let modules = fixture();
    let library = link_with(modules, Library::default(), &[], TYPES);
    assert_eq!(library.problems, []);
    assert!(library.fits("middle.id", "base.id"));
    assert_eq!(parsed_paths(modules), [""; 0]);

    let blueprint = Blueprint::parse("p.yaml", b"instances: {s: {type: top.stack}}").unwrap();
    let graph = Graph::expand("p", &blueprint, &library);
    assert_eq!(graph.all_problems().next(), None);
    let leaf = graph.unit("s.pair.a").unwrap();
    assert_eq!((leaf.component.name.as_str(), leaf.args["bytes"].as_i64()), ("base.leaf", Some(8)));
    assert_eq!(parsed_paths(modules), ["top", "base", "middle"]);
}

#[test]
fn a_workspace_composite_loads_only_the_standard_modules_below_it() {
    let modules = fixture();
    let own = own("components: {my.it: {instances: {a: {type: middle.pair}}}}");
    assert_eq!(link_with(modules, Library::default(), &own, TYPES).problems, []);
    assert_eq!(parsed_paths(modules), ["base", "middle"]);
}

#[test]
fn a_standard_composite_is_checked_against_the_workspace_type_that_hides_its_child() {
    let own = own("components: {base.leaf: {args: {bytes: {}}}}");
    let library = link_with(fixture(), Library::default(), &own, TYPES);
    assert!(library.require("top.stack").unwrap_err().contains("`a` has no output `id`"));
}

#[test]
fn a_misspelled_child_gets_the_name_of_a_lazy_component_as_its_hint() {
    let own = own("components: {my.it: {instances: {a: {type: base.laef}}}}");
    only(&link_with(fixture(), Library::default(), &own, TYPES).problems, "did you mean `base.leaf`?");
}

#[test]
fn lazy_and_eager_linking_give_the_same_library_whatever_the_workspace_hides() {
    for text in [
        "",
        "components: {my.it: {instances: {a: {type: middle.pair}}}}",
        "components: {base.leaf: {args: {bytes: {}}, outputs: {id: {entity: base.id, value: mine}}}}",
        "components: {base.leaf: {}}",
        "entities: {base.id: {schema: {type: integer}}}",
        "components:\n  base.leaf: [",
    ] {
        let (modules, own) = (fixture(), own(text));
        let lazy = link_with(modules, Library::default(), &own, TYPES).listed();
        let eager = link_eagerly(modules, &own, TYPES);
        assert_eq!(contents(&lazy), contents(&eager), "{text}");
        assert_eq!(lazy.problems, eager.problems, "{text}");
    }
}

/// The real resource types are the runner's, so the components that have built-in resources are left out on both sides.
#[test]
fn the_real_standard_modules_link_the_same_lazily_and_eagerly() {
    let (lazy, eager) = (link(Library::default(), &[], &[]).listed(), link_eagerly(&MODULES, &[], &[]));
    assert!(eager.components.contains_key("aws.network") && eager.entities.contains_key("server"));
    assert_eq!(contents(&lazy), contents(&eager));
}

#[test]
fn the_index_agrees_with_every_standard_module() {
    assert_eq!(MODULES.len(), FILES.dirs().count());
    for module in MODULES.iter() {
        let (parsed, path) = (module.parsed(), module.index.path);
        assert_eq!([&module.entities_only.problems[..], &parsed.problems].concat(), []);
        assert_eq!(module.index.components, parsed.components.iter().map(|it| &it.name).collect::<Vec<_>>());
        let children = parsed.components.iter().filter_map(|it| it.content.as_ref()).flat_map(link::child_types);
        assert_eq!(module.index.child_types, children.collect::<Vec<_>>(), "{path}");
        let entities = |module: &Module| json!(module.entities.iter().map(|it| &it.content).collect::<Vec<_>>());
        assert_eq!(entities(&module.entities_only), entities(parsed), "{path}");
    }
}

#[test]
fn the_index_keeps_the_type_and_the_spelling_of_each_scalar() {
    let text = "shared: &shared {a: 1.10, b: '1', c: !!str 2}\nentities:\n  x:\n    <<: *shared\n    empty:\n    \
                list: [0644, no, true, ~, -3, '-', 1e+3]\n    plain: a, b] \\d \"é\"\n    block: |\n      one\n      \ttwo\n";
    let entities = |text: &str| yaml::parse("f", text.as_bytes()).unwrap().get("entities").unwrap().value();
    assert_eq!(entities(&indexer::summarize(text).unwrap().entities), entities(text));
    assert!(indexer::summarize("entities: [").is_err());
}

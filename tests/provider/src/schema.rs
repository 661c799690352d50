//! The resource types. They have the same attributes, and differ in how an object is identified.
//!
//! | Attribute | A change | Meaning |
//! |---|---|---|
//! | `name` | see [`Kind`] | Names are not scoped by parent. |
//! | `parent` | replaces | The id of the object that this one lives in, needs for its create, and vanishes with. |
//! | `edition` | replaces | Any text. |
//! | `value` | in place | Any text. |
//! | `link` | in place | The id of an object that must exist when this one is written. |
//! | `must_be_empty` | in place | The object refuses deletion while it has children. |
//! | `password_wo` | in place | Write-only. |
//! | `key_wo` | replaces | Write-only. Its plan lists the path, and differs in nothing from the prior state. |
//! | `id`, `revision` | computed | `revision` counts the updates. |

use crate::messages::{Attribute, Block, NamedSchema, Schema, Schemas};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// The name is the id, which a plan leaves unknown. A new name replaces, and a taken one "already exists".
    Named,
    /// As `Named`, but a plan knows the id.
    Predictable,
    /// As `Named`, but a create overwrites the object of that name, whose children stay.
    Overwriting,
    /// As `Named`, but renamed in place. The id changes, and children and links follow it.
    Renamable,
    /// The server chooses the id. Renamed in place, and names may repeat.
    Numbered,
    /// As `Numbered`, but a taken name "already exists".
    Unique,
}

const TYPES: [(&str, Kind); 6] = [
    ("world_named", Kind::Named),
    ("world_predictable", Kind::Predictable),
    ("world_overwriting", Kind::Overwriting),
    ("world_renamable", Kind::Renamable),
    ("world_numbered", Kind::Numbered),
    ("world_unique", Kind::Unique),
];

impl Kind {
    pub(crate) fn of(type_name: &str) -> Kind {
        TYPES.iter().find(|(name, _)| *name == type_name).expect("the type is in the schema").1
    }

    pub(crate) fn name_is_id(self) -> bool {
        !matches!(self, Kind::Numbered | Kind::Unique)
    }

    pub(crate) fn renames_in_place(self) -> bool {
        matches!(self, Kind::Renamable | Kind::Numbered | Kind::Unique)
    }
}

fn text(name: &str) -> Attribute {
    Attribute { name: name.to_owned(), type_json: r#""string""#.to_owned(), ..Attribute::default() }
}

fn optional(name: &str) -> Attribute {
    Attribute { optional: true, ..text(name) }
}

pub(crate) fn attributes() -> Vec<Attribute> {
    vec![
        Attribute { computed: true, ..text("id") },
        Attribute { computed: true, ..text("revision") },
        Attribute { required: true, ..text("name") },
        optional("parent"),
        optional("edition"),
        optional("value"),
        optional("link"),
        Attribute { type_json: r#""bool""#.to_owned(), ..optional("must_be_empty") },
        Attribute { write_only: true, ..optional("password_wo") },
        Attribute { write_only: true, ..optional("key_wo") },
    ]
}

pub(crate) fn schemas() -> Schemas {
    let schema = |attributes| Some(Schema { block: Some(Block { attributes }) });
    let settings = vec![
        Attribute { required: true, ..text("folder") },
        optional("account"),
        Attribute { sensitive: true, ..optional("token") },
        optional("label"),
    ];
    let resources = TYPES.map(|(name, _)| NamedSchema { name: name.to_owned(), schema: schema(attributes()) });
    Schemas { provider: schema(settings), resources: resources.into() }
}

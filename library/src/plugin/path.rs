//! Checks a path against a plugin's schema.

use super::{Block, Nesting, Shape, Type};
use crate::{Segment, ValuePath, nearest};

impl Block {
    /// Whether a value of this block can have anything at `path`. `subject` names the type in the error.
    pub fn check_path(&self, subject: &str, path: &ValuePath) -> Result<(), String> {
        let segments = path.segments();
        let refusal = |hint: &str| format!("{subject} has no attribute `{path}`{hint}");
        let name = match segments.first() {
            Some(Segment::Field(name)) => name,
            Some(Segment::Index(_)) => return Err(refusal("")),
            None => return Err("an attribute's path cannot be empty".to_owned()),
        };
        let Some(field) = self.fields.get(name) else {
            return Err(refusal(&nearest(name, self.fields.keys().map(String::as_str))));
        };
        let implied = implied(&field.shape);
        let mut here = &implied;
        for (depth, segment) in segments.iter().enumerate().skip(1) {
            let above = || ValuePath::default().then(segments[..depth].iter().cloned());
            here = match (here, segment) {
                (Type::Dynamic, _) => break,
                (Type::List(item) | Type::Set(item), Segment::Index(_)) | (Type::Map(item), Segment::Field(_)) => item,
                (Type::Tuple(items), Segment::Index(index)) => items.get(*index).ok_or_else(|| refusal(""))?,
                (Type::Object(fields), Segment::Field(name)) => {
                    fields.get(name).ok_or_else(|| refusal(&nearest(name, fields.keys().map(String::as_str))))?
                }
                (Type::List(_) | Type::Set(_), Segment::Field(_)) => {
                    let meant = above().then([Segment::Index(0)]).then(segments[depth..].iter().cloned());
                    return Err(refusal(&format!(", since `{}` is a list; did you mean `{meant}`?", above())));
                }
                _ => return Err(refusal(&format!("; did you mean `{}`?", above()))),
            };
        }
        Ok(())
    }

    /// Whether `path` leads to an attribute that the plugin takes and never keeps.
    pub fn is_write_only(&self, path: &ValuePath) -> bool {
        let (mut block, mut segments) = (self, path.segments().iter());
        while let Some(Segment::Field(name)) = segments.next() {
            let Some(field) = block.fields.get(name) else { break };
            match &field.shape {
                Shape::Nested { nesting, block: inner, .. } if !field.write_only => {
                    if !matches!(nesting, Nesting::Single | Nesting::Group) {
                        segments.next();
                    }
                    block = inner;
                }
                _ => return field.write_only,
            }
        }
        false
    }
}

/// Unlike [`Shape::implied`], it keeps the attributes of blocks that hold something dynamic.
fn implied(shape: &Shape) -> Type {
    let Shape::Nested { nesting, block, .. } = shape else { return shape.implied() };
    let item = Type::Object(block.fields.iter().map(|(name, field)| (name.clone(), implied(&field.shape))).collect());
    match nesting {
        Nesting::Single | Nesting::Group => item,
        Nesting::List | Nesting::Set => Type::List(item.into()),
        Nesting::Map => Type::Map(item.into()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn block() -> Block {
        let text = json!({"typed": "string"});
        let login = json!({"fields": {
            "user_name": {"shape": text},
            "password": {"shape": text, "writeOnly": true},
            "extra": {"shape": {"typed": "dynamic"}},
        }});
        let fields = json!({
            "min_upper": {"shape": {"typed": "number"}},
            "token": {"shape": text, "writeOnly": true},
            "tags": {"shape": {"typed": {"map": "string"}}},
            "login": {"shape": {"nested": {"nesting": "list", "block": login, "is_block": true, "most": 1}}},
        });
        serde_json::from_value(json!({"fields": fields})).unwrap()
    }

    #[test]
    fn a_path_must_name_an_attribute_at_every_level() {
        let check = |path: &str| block().check_path("it", &path.parse().unwrap());
        for path in ["min_upper", "tags[\"a.b\"]", "login", "login[0].user_name", "login[0].extra.any[3]"] {
            assert_eq!(check(path), Ok(()));
        }
        for (path, hint) in [
            ("minUpper", "; did you mean `min_upper`?"),
            ("login[0].username", "; did you mean `user_name`?"),
            ("login.user_name", ", since `login` is a list; did you mean `login[0].user_name`?"),
            ("tags.a.b", "; did you mean `tags.a`?"),
            ("[0]", ""),
        ] {
            assert_eq!(check(path), Err(format!("it has no attribute `{path}`{hint}")));
        }
    }

    #[test]
    fn a_write_only_attribute_is_found_inside_blocks_too() {
        let paths = ["token", "login[0].password", "login[0].user_name", "login", "tags.token", "other"];
        assert_eq!(
            paths.map(|it| block().is_write_only(&it.parse().unwrap())),
            [true, true, false, false, false, false]
        );
    }
}

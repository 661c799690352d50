//! Reads what a module wrote by a plugin's schema. A plugin converts no types, and leaves these checks to its host.

use wirebay_library::{Block, Field, Map, Number, Segment, Shape, Type, Value, ValuePath, nearest};

use super::value_type::{ElementType, ValueType};

/// Gives the attributes in one spelling, with no nulls. Secrecy is kept, and added where the schema asks for it.
/// `subject` names the type in messages, and every mistake is named.
pub(super) fn conform(subject: &str, block: &Block, given: &Value) -> Result<Map, String> {
    read(Reading { subject, checks_required: true, faults: Vec::new() }, block, given)
}

/// The same for a provider's settings, of which the plugin says itself what is missing. It may take any from a variable,
/// and its cached schema tells only what it required under the variables of that day.
pub(super) fn conform_provider(subject: &str, block: &Block, given: &Value) -> Result<Map, String> {
    read(Reading { subject, checks_required: false, faults: Vec::new() }, block, given)
}

fn read(mut reading: Reading<'_>, block: &Block, given: &Value) -> Result<Map, String> {
    let value = reading.value(ValueType::Block(block), given, &ValuePath::default());
    match reading.faults.is_empty() {
        true => Ok(value
            .as_map()
            .into_iter()
            .flatten()
            .map(|(name, it)| (name.clone(), it.clone().secret_if(value.is_secret())))
            .collect()),
        false => Err(reading.faults.join("; ")),
    }
}

struct Reading<'a> {
    subject: &'a str,
    checks_required: bool,
    faults: Vec<String>,
}

impl Reading<'_> {
    fn fail(&mut self, path: &ValuePath, cause: &str) -> Value {
        let place = if path.is_empty() { self.subject.to_owned() } else { format!("`{path}` of {}", self.subject) };
        self.faults.push(format!("{place} {cause}"));
        Value::Null
    }

    fn value(&mut self, value_type: ValueType<'_>, given: &Value, path: &ValuePath) -> Value {
        let at = |index| path.then([Segment::Index(index)]);
        let read = match (value_type, given.exposed()) {
            (ValueType::Dynamic, _) | (_, Value::Null | Value::Unknown) => return given.clone(),
            (ValueType::Scalar(typed), value) => {
                scalar(typed, value).unwrap_or_else(|wanted| self.type_mismatch(path, wanted, given))
            }
            (ValueType::List(item) | ValueType::Set(item), Value::List(items)) => {
                // A null among blocks is one that a condition left out.
                let items =
                    items.iter().enumerate().filter(|(_, it)| !(it.is_null() && matches!(item, ElementType::Block(_))));
                items.map(|(index, it)| self.value(item.value_type(), it, &at(index))).collect()
            }
            (ValueType::List(item) | ValueType::Set(item), one @ Value::Map(_))
                if matches!(item.value_type(), ValueType::Block(_) | ValueType::Object(_)) =>
            {
                vec![self.value(item.value_type(), one, path)].into()
            }
            (ValueType::Tuple(types), Value::List(items)) if types.len() == items.len() => {
                let items = types.iter().zip(items.iter()).enumerate();
                items.map(|(index, (typed, it))| self.value(ValueType::of_type(typed), it, &at(index))).collect()
            }
            (ValueType::Map(item), Value::Map(map)) => {
                let entries = map.iter().filter(|(_, it)| !it.is_null());
                entries.map(|(key, it)| (key.clone(), self.value(item.value_type(), it, &path.field(key)))).collect()
            }
            (ValueType::Object(fields), Value::Map(map)) => {
                let entry = |(name, it): (&String, &Value)| match fields.get(name) {
                    Some(typed) => (name.clone(), self.value(ValueType::of_type(typed), it, &path.field(name))),
                    None => (name.clone(), self.unknown_attribute(path, name, fields.keys())),
                };
                map.iter().filter(|(_, it)| !it.is_null()).map(entry).collect()
            }
            (ValueType::Block(block), Value::Map(map)) => self.block(block, map, path).into(),
            (ValueType::List(_) | ValueType::Set(_), _) => self.type_mismatch(path, "a list", given),
            (ValueType::Tuple(types), _) => self.type_mismatch(path, &format!("a list of {}", types.len()), given),
            (ValueType::Map(_) | ValueType::Object(_) | ValueType::Block(_), _) => {
                self.type_mismatch(path, "a map", given)
            }
        };
        read.secret_if(given.is_secret())
    }

    fn block(&mut self, block: &Block, given: &Map, path: &ValuePath) -> Map {
        let mut read = Map::default();
        for (name, value) in given.iter().filter(|(_, value)| !value.is_null()) {
            let value = match block.fields.get(name) {
                Some(field) => self.field(field, value, &path.field(name)),
                None => self.unknown_attribute(
                    path,
                    name,
                    block.fields.iter().filter(|it| it.1.is_configurable()).map(|it| it.0),
                ),
            };
            read.insert(name.clone(), value);
        }
        let checks_required = self.checks_required;
        let required = block.fields.iter().filter(|(_, field)| field.required && checks_required);
        for (name, _) in required.filter(|(name, _)| !read.contains_key(*name)) {
            self.fail(path, &format!("needs `{name}`"));
        }
        read
    }

    fn field(&mut self, field: &Field, given: &Value, path: &ValuePath) -> Value {
        if !field.is_configurable() {
            return self.fail(path, "is a result, and cannot be set");
        }
        let value = self.value(ValueType::of(field), given, path);
        match (&field.shape, value.as_list()) {
            (Shape::Nested { most: most @ 1.., .. }, Some(items)) if items.len() as u64 > *most => {
                self.fail(path, &format!("takes at most {most}, not {}", items.len()))
            }
            (Shape::Nested { is_block: true, .. }, Some([])) if field.required && self.checks_required => {
                self.fail(path, "cannot be empty")
            }
            _ => value.secret_if(field.is_secret()),
        }
    }

    fn unknown_attribute<'n>(
        &mut self,
        path: &ValuePath,
        name: &str,
        valid: impl Iterator<Item = &'n String>,
    ) -> Value {
        self.fail(path, &format!("has no attribute `{name}`{}", nearest(name, valid.map(String::as_str))))
    }

    fn type_mismatch(&mut self, path: &ValuePath, wanted: &str, given: &Value) -> Value {
        self.fail(path, &format!("must be {wanted}, not {}", given.kind()))
    }
}

/// The error says what is wanted.
fn scalar(typed: &Type, given: &Value) -> Result<Value, &'static str> {
    let text = given.as_text();
    match typed {
        Type::Number => text.and_then(|text| text.trim().parse::<Number>().ok()).map(Value::from).ok_or("a number"),
        Type::Bool => text.and_then(|text| text.parse::<bool>().ok()).map(Value::from).ok_or("true or false"),
        _ => text.map(|text| Value::from(&*text)).ok_or("a string"),
    }
}

use proptest::prelude::*;
use rmpv::Value as Pack;
use serde_json::json;
use wirebay_library::{Number, Type, Value};

use crate::drivers::plugin::host::codec::{decode, decode_json, encode};

fn number(text: &str) -> Value {
    text.parse::<Number>().unwrap().into()
}

fn bytes(packed: Pack) -> Vec<u8> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, &packed).unwrap();
    bytes
}

fn types() -> BoxedStrategy<Type> {
    let leaves = prop::sample::select(vec![Type::String, Type::Number, Type::Bool, Type::Dynamic]);
    let nested = leaves.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            inner.clone().prop_map(|it| Type::List(it.into())),
            inner.clone().prop_map(|it| Type::Set(it.into())),
            inner.clone().prop_map(|it| Type::Map(it.into())),
            prop::collection::vec(inner.clone(), 0..3).prop_map(Type::Tuple),
            prop::collection::btree_map("[a-c]", inner, 0..3).prop_map(Type::Object),
        ]
    });
    nested.boxed()
}

fn values(of: &Type) -> BoxedStrategy<Value> {
    let known = match of.clone() {
        Type::String => any::<String>().prop_map(Value::from).boxed(),
        Type::Bool => any::<bool>().prop_map(Value::from).boxed(),
        Type::Number => "-?[1-9][0-9]{0,30}(\\.[0-9]{0,30}[1-9])?".prop_map(|it| number(&it)).boxed(),
        Type::List(item) | Type::Set(item) => prop::collection::vec(values(&item), 0..3).prop_map(Value::from).boxed(),
        Type::Map(item) => {
            prop::collection::btree_map(".{0,3}", values(&item), 0..3).prop_map(Value::from_iter).boxed()
        }
        Type::Tuple(items) => Vec::from_iter(items.iter().map(values)).prop_map(Value::from).boxed(),
        Type::Object(fields) => {
            let items = Vec::from_iter(fields.values().map(values));
            items.prop_map(move |items| Value::from_iter(fields.keys().cloned().zip(items))).boxed()
        }
        Type::Dynamic => typed(types().prop_filter("a value's own type is not dynamic", |it| !it.has_dynamic()))
            .prop_map(|(of, value)| {
                Value::from_iter([("type".to_owned(), of.to_json().into()), ("value".to_owned(), value)])
            })
            .boxed(),
    };
    prop_oneof![1 => Just(Value::Null), 1 => Just(Value::Unknown), 8 => known].boxed()
}

fn typed(types: impl Strategy<Value = Type> + 'static) -> BoxedStrategy<(Type, Value)> {
    types.prop_flat_map(|of| (Just(of.clone()), values(&of))).boxed()
}

proptest! {
    #[test]
    fn a_value_comes_back_from_msgpack_and_a_known_one_from_json((of, value) in typed(types())) {
        prop_assert_eq!(&decode(&encode(&value, &of).unwrap(), &of).unwrap(), &value);
        if !value.has_unknown() {
            prop_assert_eq!(decode_json(value.to_string().as_bytes(), &of).unwrap(), value);
        }
    }

    #[test]
    fn what_is_read_as_another_type_is_refused_or_fits_it((of, value) in typed(types()), other in types()) {
        if let Ok(read) = decode(&encode(&value, &of).unwrap(), &other) {
            prop_assert!(encode(&read, &other).is_ok());
        }
    }
}

#[test]
fn a_number_has_one_spelling() {
    for (packed, spelled) in [
        (Pack::from(u64::MAX), "18446744073709551615"),
        (Pack::F64(3.0), "3"),
        (Pack::F64(-0.0), "0"),
        (Pack::F64(0.1), "0.1"),
        (Pack::F32(1.5), "1.5"),
        (Pack::F64(2_f64.powi(70)), "1180591620717411303424"),
        (Pack::from("1.10"), "1.1"),
        (Pack::from("+012e+2"), "1200"),
        (Pack::from("-1.50E-3"), "-0.0015"),
    ] {
        assert_eq!(decode(&bytes(packed), &Type::Number).unwrap().to_string(), spelled);
    }
    assert_eq!(encode(&number("1.0e1"), &Type::Number).unwrap(), [10]);
    for packed in [Pack::F64(f64::INFINITY), Pack::F64(f64::NAN), "".into(), "1e999999999".into(), "1.é".into()] {
        assert!(decode(&bytes(packed), &Type::Number).is_err());
    }
}

#[test]
fn any_extension_is_unknown_and_a_dynamic_value_brings_its_type_as_bytes() {
    assert_eq!(decode(&bytes(Pack::Ext(12, vec![0x81, 1, 0xc2])), &Type::String).unwrap(), Value::Unknown);
    assert_eq!(encode(&Value::Unknown, &Type::Dynamic).unwrap(), [0xd4, 0, 0]);
    let dynamic = json!({"type": "bool", "value": true}).into();
    assert_eq!(encode(&dynamic, &Type::Dynamic).unwrap(), b"\x92\xc4\x06\"bool\"\xc3");
}

#[test]
fn a_misfit_is_named_by_its_path_and_never_quoted() {
    let of = |leaf: &str| Type::from_json(&json!(["object", {"disks": ["list", ["map", leaf]]}])).unwrap();
    let value = Value::from(json!({"disks": [{}, {"a.b": "hunter2"}]}));
    let expected = r#"`disks[1]["a.b"]` must be a boolean, but is a string"#;
    assert_eq!(encode(&value, &of("bool")).unwrap_err().to_string(), expected);
    let packed = encode(&value, &of("string")).unwrap();
    assert_eq!(decode(&packed, &of("bool")).unwrap_err().to_string(), expected);
    assert!(decode(&packed[..packed.len() - 1], &of("string")).is_err());
    assert_eq!(encode(&json!({"disk": 1}).into(), &of("bool")).unwrap_err().to_string(), "`disk` is not in the schema");
    assert!(decode(&[0x91; 100_000], &Type::Dynamic).is_err());
}

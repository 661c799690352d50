//! One view of a schema's types, blocks and nestings, for the walks over a value.

use std::collections::BTreeMap;

use wirebay_library::{Block, Field, Map, Nesting, Segment, Shape, Type, Value};

#[derive(Clone, Copy)]
pub(super) enum ValueType<'a> {
    Scalar(&'a Type),
    Dynamic,
    List(ElementType<'a>),
    Set(ElementType<'a>),
    Map(ElementType<'a>),
    Tuple(&'a [Type]),
    Object(&'a BTreeMap<String, Type>),
    Block(&'a Block),
}

#[derive(Clone, Copy)]
pub(super) enum ElementType<'a> {
    Typed(&'a Type),
    Block(&'a Block),
}

impl<'a> ValueType<'a> {
    pub(super) fn of_type(typed: &'a Type) -> ValueType<'a> {
        match typed {
            Type::String | Type::Number | Type::Bool => ValueType::Scalar(typed),
            Type::Dynamic => ValueType::Dynamic,
            Type::List(item) => ValueType::List(ElementType::Typed(item)),
            Type::Set(item) => ValueType::Set(ElementType::Typed(item)),
            Type::Map(item) => ValueType::Map(ElementType::Typed(item)),
            Type::Tuple(items) => ValueType::Tuple(items),
            Type::Object(fields) => ValueType::Object(fields),
        }
    }

    pub(super) fn of(field: &'a Field) -> ValueType<'a> {
        match &field.shape {
            Shape::Typed(typed) => ValueType::of_type(typed),
            Shape::Nested { nesting, block, .. } => match nesting {
                Nesting::Single | Nesting::Group => ValueType::Block(block),
                Nesting::List => ValueType::List(ElementType::Block(block)),
                Nesting::Set => ValueType::Set(ElementType::Block(block)),
                Nesting::Map => ValueType::Map(ElementType::Block(block)),
            },
        }
    }

    /// `None` if a value of this type has nothing there.
    pub(super) fn at(self, segment: &Segment) -> Option<ValueType<'a>> {
        match (self, segment) {
            (ValueType::Dynamic, _) => Some(ValueType::Dynamic),
            (ValueType::List(item) | ValueType::Set(item), Segment::Index(_))
            | (ValueType::Map(item), Segment::Field(_)) => Some(item.value_type()),
            (ValueType::Tuple(items), Segment::Index(index)) => items.get(*index).map(ValueType::of_type),
            (ValueType::Object(fields), Segment::Field(name)) => fields.get(name).map(ValueType::of_type),
            (ValueType::Block(block), Segment::Field(name)) => block.fields.get(name).map(ValueType::of),
            _ => None,
        }
    }
}

impl<'a> ElementType<'a> {
    pub(super) fn value_type(self) -> ValueType<'a> {
        match self {
            ElementType::Typed(typed) => ValueType::of_type(typed),
            ElementType::Block(block) => ValueType::Block(block),
        }
    }
}

/// What a field is when nothing is written: null, but for most blocks.
pub(super) fn absent(field: &Field) -> Value {
    match field.shape {
        Shape::Nested { is_block: true, nesting: Nesting::List | Nesting::Set, .. } => Vec::new().into(),
        Shape::Nested { is_block: true, nesting: Nesting::Map | Nesting::Group, .. } => Map::default().into(),
        _ => Value::Null,
    }
}

/// A list or a map of blocks that hold anything dynamic travels as one dynamic value.
pub(super) fn travels_as_dynamic(field: &Field) -> bool {
    fn has_dynamic(block: &Block) -> bool {
        block.fields.values().any(|field| match &field.shape {
            Shape::Typed(typed) => typed.has_dynamic(),
            Shape::Nested { block, .. } => has_dynamic(block),
        })
    }
    matches!(&field.shape, Shape::Nested { is_block: true, nesting: Nesting::List | Nesting::Map, block, .. } if has_dynamic(block))
}

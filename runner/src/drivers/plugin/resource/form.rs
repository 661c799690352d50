//! One view of a schema's types, blocks and nestings, for the walks over a value.

use std::collections::BTreeMap;

use wirebay_library::{Block, Field, Map, Nesting, Segment, Shape, Type, Value};

#[derive(Clone, Copy)]
pub(super) enum Form<'a> {
    Scalar(&'a Type),
    Dynamic,
    List(Item<'a>),
    Set(Item<'a>),
    Map(Item<'a>),
    Tuple(&'a [Type]),
    Object(&'a BTreeMap<String, Type>),
    Block(&'a Block),
}

#[derive(Clone, Copy)]
pub(super) enum Item<'a> {
    Typed(&'a Type),
    Block(&'a Block),
}

impl<'a> Form<'a> {
    pub(super) fn of_type(typed: &'a Type) -> Form<'a> {
        match typed {
            Type::String | Type::Number | Type::Bool => Form::Scalar(typed),
            Type::Dynamic => Form::Dynamic,
            Type::List(item) => Form::List(Item::Typed(item)),
            Type::Set(item) => Form::Set(Item::Typed(item)),
            Type::Map(item) => Form::Map(Item::Typed(item)),
            Type::Tuple(items) => Form::Tuple(items),
            Type::Object(fields) => Form::Object(fields),
        }
    }

    pub(super) fn of(field: &'a Field) -> Form<'a> {
        match &field.shape {
            Shape::Typed(typed) => Form::of_type(typed),
            Shape::Nested { nesting, block, .. } => match nesting {
                Nesting::Single | Nesting::Group => Form::Block(block),
                Nesting::List => Form::List(Item::Block(block)),
                Nesting::Set => Form::Set(Item::Block(block)),
                Nesting::Map => Form::Map(Item::Block(block)),
            },
        }
    }

    /// `None` if a value of this form has nothing there.
    pub(super) fn at(self, segment: &Segment) -> Option<Form<'a>> {
        match (self, segment) {
            (Form::Dynamic, _) => Some(Form::Dynamic),
            (Form::List(item) | Form::Set(item), Segment::Index(_)) | (Form::Map(item), Segment::Field(_)) => {
                Some(item.form())
            }
            (Form::Tuple(items), Segment::Index(index)) => items.get(*index).map(Form::of_type),
            (Form::Object(fields), Segment::Field(name)) => fields.get(name).map(Form::of_type),
            (Form::Block(block), Segment::Field(name)) => block.fields.get(name).map(Form::of),
            _ => None,
        }
    }
}

impl<'a> Item<'a> {
    pub(super) fn form(self) -> Form<'a> {
        match self {
            Item::Typed(typed) => Form::of_type(typed),
            Item::Block(block) => Form::Block(block),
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

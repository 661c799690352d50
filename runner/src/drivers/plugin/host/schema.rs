//! Asks a plugin for its schemas.

use std::collections::BTreeMap;

use prost::{Message, bytes::Bytes};
use wirebay_library::{Block, Field, Nesting, PluginSchema, Shape, Type, TypeSchema, Types};

use super::{
    blocking,
    messages::{self, Call, Empty, Protocol},
    process::Process,
};

pub(super) async fn ask(process: &Process) -> Result<PluginSchema, String> {
    let mut schemas: messages::Schemas = process.call(Call::SCHEMAS, Empty {}).await?;
    let mut identities: messages::IdentitySchemas =
        process.call_if_known(Call::IDENTITY_SCHEMAS, Empty {}).await?.unwrap_or_default();
    let notes = schemas.notes.drain(..).chain(identities.notes.drain(..)).collect();
    if let Some(error) = messages::diagnostics(notes).into_iter().find(|it| it.is_error) {
        let cause = [error.summary, error.detail].join(": ");
        return Err(format!("{} cannot give its schema: {}", process.name, cause.trim_end_matches([':', ' '])));
    }
    let protocol = process.protocol;
    let schema = blocking(move || read(protocol, schemas, identities)).await?;
    schema.map_err(|cause| format!("the schema of {} cannot be read: {cause}", process.name))
}

fn read(
    protocol: Protocol,
    schemas: messages::Schemas,
    identities: messages::IdentitySchemas,
) -> Result<PluginSchema, String> {
    let types = |entries: Vec<messages::Named>, identities: BTreeMap<String, Bytes>| -> Result<Types, String> {
        let one = |messages::Named { name, encoded }| {
            let schema = type_schema(protocol, encoded, identities.get(&name).cloned());
            let schema = schema.map_err(|cause| format!("{name}: {cause}"))?;
            Ok((name, schema))
        };
        entries.into_iter().map(one).collect()
    };
    let identities = identities.resources.into_iter().map(|it| (it.name, it.encoded)).collect();
    let capabilities = schemas.capabilities.unwrap_or_default();
    Ok(PluginSchema {
        provider: type_schema(protocol, schemas.provider, None)?.block,
        resources: types(schemas.resources, identities)?,
        data_sources: types(schemas.data_sources, BTreeMap::new())?,
        is_optional: capabilities.is_schema_optional,
        plans_destroy: capabilities.plans_destroy,
    })
}

fn decode<M: Message + Default>(encoded: Bytes) -> Result<M, String> {
    M::decode(encoded).map_err(|cause| cause.to_string())
}

fn type_schema(protocol: Protocol, encoded: Bytes, identity: Option<Bytes>) -> Result<TypeSchema, String> {
    let schema: messages::Schema = decode(encoded)?;
    Ok(TypeSchema {
        version: schema.version,
        block: block(protocol, schema.block.unwrap_or_default())?,
        identity: identity.map(identity_schema).transpose()?,
    })
}

fn identity_schema(encoded: Bytes) -> Result<(u64, Block), String> {
    let schema: messages::IdentitySchema = decode(encoded)?;
    let mut block = Block::default();
    for messages::IdentityAttribute { name, type_json, required, optional, description } in schema.attributes {
        let shape = typed(&name, &type_json)?;
        block.fields.insert(name, Field { shape, description, required, optional, ..Field::default() });
    }
    Ok((schema.version, block))
}

fn block(protocol: Protocol, given: messages::Block) -> Result<Block, String> {
    let mut fields = attributes(protocol, given.attributes)?;
    for nested in given.blocks {
        let mut block = block(protocol, nested.block.unwrap_or_default())?;
        let field = Field {
            description: std::mem::take(&mut block.description),
            deprecated: block.deprecated,
            required: nested.least > 0,
            optional: nested.least == 0,
            shape: Shape::Nested {
                nesting: nesting(&nested.name, nested.nesting)?,
                block,
                is_block: true,
                most: nested.most,
            },
            ..Field::default()
        };
        fields.insert(nested.name, field);
    }
    Ok(Block { description: given.description, deprecated: given.deprecated, fields })
}

fn attributes(protocol: Protocol, encoded: Vec<Bytes>) -> Result<BTreeMap<String, Field>, String> {
    encoded.into_iter().map(|encoded| attribute(protocol, encoded)).collect()
}

fn attribute(protocol: Protocol, encoded: Bytes) -> Result<(String, Field), String> {
    let messages::Attribute { name, type_json, description, required, optional, computed, sensitive, deprecated } =
        decode(encoded.clone())?;
    let (nested, write_only) = match protocol {
        Protocol::Five => decode(encoded).map(|it: messages::Attribute5| (None, it.write_only))?,
        Protocol::Six => decode(encoded).map(|it: messages::Attribute6| (it.nested, it.write_only))?,
    };
    let shape = match nested {
        None => typed(&name, &type_json)?,
        Some(nested) => Shape::Nested {
            nesting: nesting(&name, nested.nesting)?,
            block: Block { fields: attributes(protocol, nested.attributes)?, ..Block::default() },
            is_block: false,
            most: 0,
        },
    };
    Ok((name, Field { shape, description, required, optional, computed, sensitive, write_only, deprecated }))
}

fn typed(name: &str, json: &[u8]) -> Result<Shape, String> {
    let read = serde_json::from_slice(json).ok().and_then(|json| Type::from_json(&json));
    read.map(Shape::Typed).ok_or_else(|| format!("`{name}` has the unknown type {}", String::from_utf8_lossy(json)))
}

fn nesting(name: &str, mode: i32) -> Result<Nesting, String> {
    match mode {
        1 => Ok(Nesting::Single),
        2 => Ok(Nesting::List),
        3 => Ok(Nesting::Set),
        4 => Ok(Nesting::Map),
        5 => Ok(Nesting::Group),
        _ => Err(format!("`{name}` has the unknown nesting {mode}")),
    }
}

//! The file that `--answers` names.

use std::{collections::BTreeMap, fs::File, io::Read, path::Path};

use wirebay_library::{Value, read_data};

use crate::{Error, ErrorCode, api::MAX_BODY};

pub(super) fn read(path: &Path) -> Result<BTreeMap<String, BTreeMap<String, Value>>, Error> {
    let name = path.to_string_lossy();
    let invalid = |cause: String| Error::new(ErrorCode::Invalid, format!("cannot read the answers in {name}: {cause}"));
    let mut bytes = Vec::new();
    let size = File::open(path).and_then(|file| file.take(MAX_BODY as u64 + 1).read_to_end(&mut bytes));
    if size.map_err(|error| invalid(error.to_string()))? > MAX_BODY {
        return Err(invalid(format!("it is larger than the limit of {} MiB", MAX_BODY >> 20)));
    }
    let answers = read_data(&name, &bytes)
        .map_err(|problem| Error::new(ErrorCode::Invalid, "cannot read the answers").with_problems(vec![*problem]))?;
    let by_key = members(&answers).ok_or_else(|| invalid(format!("it is {}, not a map by key", answers.kind())))?;
    by_key
        .into_iter()
        .map(|(key, answers)| match members(&answers) {
            Some(by_name) => Ok((key, by_name)),
            None => Err(invalid(format!("`{key}` is {}, not a map such as {{args.NAME: value}}", answers.kind()))),
        })
        .collect()
}

fn members(value: &Value) -> Option<BTreeMap<String, Value>> {
    match value {
        Value::Null => Some(BTreeMap::new()),
        other => other.as_map().map(|map| map.clone().into_iter().collect()),
    }
}

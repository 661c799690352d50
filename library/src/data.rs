//! Files of plain data, such as a command's answers.

use crate::{Problem, Value, yaml};

/// YAML or JSON, read by the same rules as a blueprint. The problem names the file as `file`.
pub fn read_data(file: &str, bytes: &[u8]) -> Result<Value, Box<Problem>> {
    yaml::parse(file, bytes).map(|root| root.value())
}

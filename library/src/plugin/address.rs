//! A plugin's name in a registry.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// `[HOST/]NAMESPACE/NAME`, in lower case. A name alone is one of `hashicorp`'s.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PluginAddress {
    host: String,
    namespace: String,
    name: String,
}

impl PluginAddress {
    pub const DEFAULT_HOST: &str = "registry.opentofu.org";

    /// The registry's host, which may include a port.
    pub fn host(&self) -> &str {
        &self.host
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    pub fn name(&self) -> &str {
        &self.name
    }
}

impl FromStr for PluginAddress {
    type Err = String;

    fn from_str(text: &str) -> Result<PluginAddress, String> {
        let lower = text.trim().to_ascii_lowercase();
        let is_word = |part: &str, more: &str| {
            part.starts_with(|it: char| it.is_ascii_alphanumeric())
                && part.chars().all(|it| it.is_ascii_alphanumeric() || more.contains(it))
        };
        let parts = match lower.split('/').collect::<Vec<_>>()[..] {
            [name] => Some([PluginAddress::DEFAULT_HOST, "hashicorp", name]),
            [namespace, name] => Some([PluginAddress::DEFAULT_HOST, namespace, name]),
            [host, namespace, name] => Some([host, namespace, name]),
            _ => None,
        };
        let sound = |[host, namespace, name]: &[&str; 3]| {
            is_word(host, "-.:") && is_word(namespace, "-_") && is_word(name, "-_")
        };
        let [host, namespace, name] = parts.filter(sound).map(|parts| parts.map(str::to_owned)).ok_or_else(|| {
            format!("`{text}` does not name a plugin; write NAMESPACE/NAME, as in hashicorp/random, with or without HOST/ before it")
        })?;
        Ok(PluginAddress { host, namespace, name })
    }
}

impl fmt::Display for PluginAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.host != PluginAddress::DEFAULT_HOST {
            write!(f, "{}/", self.host)?;
        }
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl TryFrom<String> for PluginAddress {
    type Error = String;

    fn try_from(text: String) -> Result<PluginAddress, String> {
        text.parse()
    }
}

impl From<PluginAddress> for String {
    fn from(address: PluginAddress) -> String {
        address.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_has_one_spelling_and_no_part_that_could_leave_a_folder() {
        let spelled = |text: &str| text.parse::<PluginAddress>().map(String::from).ok();
        for same in ["random", "HashiCorp/Random", "registry.opentofu.org/hashicorp/random"] {
            assert_eq!(spelled(same).unwrap(), "hashicorp/random");
        }
        assert_eq!(spelled("127.0.0.1:8443/a/b").unwrap(), "127.0.0.1:8443/a/b");
        assert_eq!(["", "a//b", "../a/b", "a/..", "a/b/c/d", "a b"].map(spelled), [const { None }; 6]);
    }
}

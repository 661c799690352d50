//! Version constraints, as OpenTofu reads them for providers.

use std::{fmt, str::FromStr};

use semver::Version;

/// Every term must hold. The default has none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Constraint(Vec<Term>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Term {
    operator: &'static str,
    version: Version,
    /// Whether all three numbers were written, which decides how far `~>` reaches.
    is_whole: bool,
    text: String,
}

impl Constraint {
    pub(super) fn and(mut self, other: Constraint) -> Constraint {
        for term in other.0 {
            if !self.0.contains(&term) {
                self.0.push(term);
            }
        }
        self
    }

    /// For a version that has been chosen already, and so may be a pre-release that was named elsewhere.
    pub(super) fn holds(&self, version: &Version) -> bool {
        self.0.iter().all(|term| term.holds(version))
    }

    /// A pre-release is chosen only where it is named exactly.
    pub(super) fn newest<'a>(&self, versions: impl IntoIterator<Item = &'a Version>) -> Option<Version> {
        let is_named = |version: &Version| self.0.iter().any(|term| term.operator == "=" && term.holds(version));
        versions.into_iter().filter(|it| self.holds(it) && (it.pre.is_empty() || is_named(it))).max().cloned()
    }

    /// " that fits `…`", or nothing.
    pub(super) fn clause(&self) -> String {
        if self.0.is_empty() { String::new() } else { format!(" that fits `{self}`") }
    }
}

impl Term {
    fn parse(text: &str) -> Option<Term> {
        let split = |operator| Some((operator, text.strip_prefix(operator)?));
        let (operator, rest) =
            ["~>", ">=", "<=", "!=", ">", "<", "="].into_iter().find_map(split).unwrap_or(("=", text));
        let rest = rest.trim();
        let (numbers, label) = rest.split_at(rest.find(['-', '+']).unwrap_or(rest.len()));
        let missing = 3_usize.checked_sub(numbers.split('.').count())?;
        let version = format!("{numbers}{}{label}", ".0".repeat(missing)).parse().ok()?;
        Some(Term { operator, version, is_whole: missing == 0, text: text.to_owned() })
    }

    fn holds(&self, version: &Version) -> bool {
        let order = version.cmp_precedence(&self.version);
        match self.operator {
            "=" => order.is_eq(),
            "!=" => order.is_ne(),
            ">" => order.is_gt(),
            ">=" => order.is_ge(),
            "<" => order.is_lt(),
            "<=" => order.is_le(),
            _ => {
                let same_line = !self.is_whole || version.minor == self.version.minor;
                order.is_ge() && version.major == self.version.major && same_line
            }
        }
    }
}

impl FromStr for Constraint {
    type Err = String;

    fn from_str(text: &str) -> Result<Constraint, String> {
        if text.trim().is_empty() {
            return Ok(Constraint::default());
        }
        let terms = text.split(',').map(|term| Term::parse(term.trim())).collect::<Option<_>>();
        terms.map(Constraint).ok_or_else(|| {
            format!("`{text}` is not a version constraint; write one like `3.9.0`, `~> 3.9` or `>= 3.1, != 3.4.0, < 4`")
        })
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(|term| term.text.as_str()).collect::<Vec<_>>().join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_version_that_fits_is_chosen_and_a_prerelease_only_by_name() {
        let versions = ["0.9.0", "1.2.0", "1.2.7", "1.9.0", "1.10.1", "2.0.0-rc1", "2.0.0", "2.1.0-beta"];
        let versions = versions.map(|it| it.parse::<Version>().unwrap());
        for (constraint, expected) in [
            ("", "2.0.0"),
            ("1.2", "1.2.0"),
            ("= 1.2.7", "1.2.7"),
            ("~> 0.1", "0.9.0"),
            ("~> 1", "1.10.1"),
            ("~>1.2", "1.10.1"),
            ("~> 1.2.0", "1.2.7"),
            ("~> 1.2.8", ""),
            (" >= 1.2, != 1.10.1 ,< 2 ", "1.9.0"),
            ("<= 1.2", "1.2.0"),
            ("> 2", ""),
            (">= 2.1.0-beta", ""),
            ("2.0.0-rc1", "2.0.0-rc1"),
            ("> 1, = 2.1.0-beta", "2.1.0-beta"),
        ] {
            let newest = constraint.parse::<Constraint>().unwrap().newest(&versions);
            assert_eq!(newest.map(|it| it.to_string()).unwrap_or_default(), expected, "{constraint}");
        }
    }

    #[test]
    fn what_is_no_constraint_is_refused() {
        for text in ["latest", "^1.2", "1.x", "v1.2.3", "~>", "1,", "1.2.3.4", ">= 1 < 2", "=> 1"] {
            assert!(text.parse::<Constraint>().unwrap_err().contains(text), "{text}");
        }
    }
}

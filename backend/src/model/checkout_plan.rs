//! A plan of a checkout's blueprint and files, which the server does not store.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use wirebay_library::{NamedPath, SourceFile};

use super::{OperationRequest, Plan};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CheckoutPlanRequest {
    pub request: OperationRequest,
    /// The texts of the project's blueprint and of all its bases, by project. With none, the server's blueprint is planned.
    #[serde(default)]
    pub blueprints: BTreeMap<String, String>,
    /// The modules, the files that they read and their programs, by the path from the library folder. With none, the
    /// server's are used.
    #[serde(default)]
    pub modules: BTreeMap<String, CheckoutFile>,
    /// For a path that is not listed, the server's files are used.
    #[serde(default)]
    pub named: Vec<NamedCheckoutFiles>,
    /// In base64, by digest. Only the contents that the server lacks are needed.
    #[serde(default)]
    pub contents: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CheckoutFile {
    pub digest: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub executable: bool,
}

impl From<&SourceFile> for CheckoutFile {
    fn from(file: &SourceFile) -> CheckoutFile {
        CheckoutFile { digest: file.digest(), executable: file.executable }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NamedCheckoutFiles {
    pub named: NamedPath,
    /// By the path from the workspace.
    pub files: BTreeMap<String, CheckoutFile>,
}

/// Has one of its two fields.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct CheckoutPlan {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<Plan>,
    /// The digests whose contents the server lacks. Send the request again with those.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub missing: BTreeSet<String>,
}

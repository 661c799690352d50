//! What Wirebay adds to the AWS provider plugin.

mod pod_identity;

use self::pod_identity::PodIdentityAssociations;
use crate::Providers;

pub(super) fn add(providers: Providers) -> Providers {
    providers.with_data_source(pod_identity::NAME, PodIdentityAssociations)
}

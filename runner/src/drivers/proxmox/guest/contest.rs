//! No two guests that run have one static address on one network.

use std::net::IpAddr;

use super::{address::host_of, record::View};
use crate::{
    Holder, Occasion, ProviderError,
    drivers::{
        common::settings::failed,
        proxmox::{config::Endpoint, find::Guest, session::Session},
    },
};

/// The static addresses of its cards.
pub(super) fn endpoints(view: &View) -> Vec<Endpoint> {
    let endpoint = |(field, address): (&str, &str)| {
        let beside = |option: &str| view.field(&field.replace("address", option));
        let (ip, bridge) = (host_of(address)?.parse::<IpAddr>().ok()?, beside("bridge").as_str()?.to_owned());
        Some(Endpoint { ip, bridge, vlan: beside("vlan").as_u64() })
    };
    view.all("address").filter_map(endpoint).collect()
}

fn duplicate(address: &Endpoint, marks: [&str; 2]) -> ProviderError {
    let mut keys =
        marks.map(|mark| mark.splitn(4, '/').last().and_then(|it| it.rsplit_once('/')).map_or(mark, |(key, _)| key));
    keys.sort_unstable();
    ProviderError::Duplicate(format!(
        "the address {address} is given to both {}; change one of them",
        keys.join(" and ")
    ))
}

/// The addresses that a guest has, and those that it is to have.
pub(super) struct Addresses {
    pub vmid: Option<u64>,
    pub before: Vec<Endpoint>,
    pub after: Vec<Endpoint>,
}

impl Session<'_> {
    /// For a guest that is to run. Another may have been planned on the chance that this one gives an address up.
    pub(super) fn keep_addresses(&self, Addresses { before, after, .. }: &Addresses) -> Result<(), ProviderError> {
        let mark = self.cx.mark;
        for kept in after.iter().filter(|it| before.contains(it)) {
            let mut all = self.run.addresses.lock();
            let (first, is_new) = all.entry(kept.clone()).or_insert_with(|| (mark.to_owned(), false));
            if first != mark && *is_new && self.cx.occasion != Occasion::Apply {
                return Err(duplicate(kept, [first.as_str(), mark]));
            }
        }
        Ok(())
    }

    /// Fails if a new address is another guest's, or is wanted by another of this run. Returns notes for the plan.
    /// Until the address `is_due` to be written, a guest that is about to give it up is not in the way.
    pub(super) async fn require_addresses(&self, own: &Addresses, is_due: bool) -> Result<Vec<String>, ProviderError> {
        let (mark, mut notes) = (self.cx.mark, Vec::new());
        for wanted in own.after.iter().filter(|it| !own.before.contains(it)) {
            if own.after.iter().filter(|it| *it == wanted).count() > 1 {
                return Err(failed(format!("the address {wanted} is on two of its cards")));
            }
            let replaced = self.run.recorded.lock().get(mark).copied();
            let has_it = |guest: &Guest| {
                let is_own =
                    [own.vmid, replaced].contains(&Some(guest.vmid)) || guest.stamp().is_some_and(|it| it.mark == mark);
                !guest.config.flag("template") && guest.config.endpoints(guest.kind).contains(wanted) && !is_own
            };
            for seen in self.survey().await?.guests.iter().filter(|guest| has_it(guest)) {
                // This very run may have moved it off.
                if let Some(guest) = self.guest(seen.vmid).await?.filter(&has_it) {
                    notes.push(self.get_past(&guest, wanted, is_due).await?);
                }
            }
            let mut all = self.run.addresses.lock();
            let (first, _) = all.entry(wanted.clone()).or_insert_with(|| (mark.to_owned(), true));
            if first != mark {
                return Err(duplicate(wanted, [first.as_str(), mark]));
            }
        }
        Ok(notes)
    }

    /// Says why the guest that has an address is not in the way, or fails.
    async fn get_past(&self, guest: &Guest, address: &Endpoint, is_due: bool) -> Result<String, ProviderError> {
        let name = guest.name().map(|name| format!(" ({name})")).unwrap_or_default();
        let belongs = format!("the address {address} belongs to {guest}{name}");
        let mark = guest.stamp().map(|stamp| stamp.mark);
        let holder = match &mark {
            Some(mark) => self.cx.records.holder(mark).await,
            None => Holder::Stays,
        };
        if holder == Holder::Trades || holder == Holder::Leaves && !is_due {
            return Ok(format!("{belongs}, and is taken once that is deleted or changed"));
        }
        if !guest.config.flag("onboot") && !self.is_running(guest).await? {
            return Ok(format!("{belongs} too, which is stopped; the two clash if it is started"));
        }
        let cause = format!("{belongs}; choose another, or change that one first");
        Err(match mark {
            Some(mark) => ProviderError::Held { mark, cause },
            None => failed(cause),
        })
    }
}

//! Keeps two running guests from having the same static address on one network.

use std::net::IpAddr;

use super::{address::host_of, record::ConfigView};
use crate::{
    CallPurpose, Holder, ProviderError,
    drivers::{
        common::settings::failed,
        proxmox::{config::StaticAddress, find::Guest, session::Session},
    },
};

/// The static addresses of the guest's network cards.
pub(super) fn static_addresses(view: &ConfigView) -> Vec<StaticAddress> {
    let endpoint = |(field, address): (&str, &str)| {
        let sibling = |option: &str| view.field(&field.replace("address", option));
        let (ip, bridge) = (host_of(address)?.parse::<IpAddr>().ok()?, sibling("bridge").as_str()?.to_owned());
        Some(StaticAddress { ip, bridge, vlan: sibling("vlan").as_u64() })
    };
    view.all("address").filter_map(endpoint).collect()
}

fn duplicate(address: &StaticAddress, marks: [&str; 2]) -> ProviderError {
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
    pub before: Vec<StaticAddress>,
    pub after: Vec<StaticAddress>,
}

impl Session<'_> {
    /// Claims the addresses that a running guest keeps. Fails a plan in which another guest counted on this one giving
    /// one up.
    pub(super) fn keep_addresses(&self, Addresses { before, after, .. }: &Addresses) -> Result<(), ProviderError> {
        let mark = self.cx.mark;
        for kept in after.iter().filter(|it| before.contains(it)) {
            let mut all = self.cache.addresses.lock();
            let (first, is_new) = all.entry(kept.clone()).or_insert_with(|| (mark.to_owned(), false));
            if first != mark && *is_new && self.cx.purpose != CallPurpose::Apply {
                return Err(duplicate(kept, [first.as_str(), mark]));
            }
        }
        Ok(())
    }

    /// Fails if a new address is another guest's, or is wanted by another guest of this run. Returns notes for the
    /// plan. Until the address `is_due` to be written, a guest that is about to give it up is no conflict.
    pub(super) async fn require_addresses(&self, own: &Addresses, is_due: bool) -> Result<Vec<String>, ProviderError> {
        let (mark, mut notes) = (self.cx.mark, Vec::new());
        for wanted in own.after.iter().filter(|it| !own.before.contains(it)) {
            if own.after.iter().filter(|it| *it == wanted).count() > 1 {
                return Err(failed(format!("the address {wanted} is on two of its cards")));
            }
            let replaced = self.cache.changing_vmids.lock().get(mark).copied();
            let has_it = |guest: &Guest| {
                let is_own = [own.vmid, replaced].contains(&Some(guest.vmid))
                    || guest.mark_line().is_some_and(|it| it.mark == mark);
                !guest.config.flag("template") && guest.config.static_addresses(guest.kind).contains(wanted) && !is_own
            };
            for observed in self.inventory().await?.guests.iter().filter(|guest| has_it(guest)) {
                // Read it again, since this run may already have changed its address.
                if let Some(guest) = self.guest(observed.vmid).await?.filter(&has_it) {
                    notes.push(self.tolerate_conflict(&guest, wanted, is_due).await?);
                }
            }
            let mut all = self.cache.addresses.lock();
            let (first, _) = all.entry(wanted.clone()).or_insert_with(|| (mark.to_owned(), true));
            if first != mark {
                return Err(duplicate(wanted, [first.as_str(), mark]));
            }
        }
        Ok(notes)
    }

    /// Returns a note on why another guest with the same address is no conflict, or else fails.
    async fn tolerate_conflict(
        &self,
        guest: &Guest,
        address: &StaticAddress,
        is_due: bool,
    ) -> Result<String, ProviderError> {
        let name = guest.name().map(|name| format!(" ({name})")).unwrap_or_default();
        let belongs = format!("the address {address} belongs to {guest}{name}");
        let mark = guest.mark_line().map(|mark_line| mark_line.mark);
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

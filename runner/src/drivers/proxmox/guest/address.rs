//! Finds a guest's IP address: from its configuration, its agent or DNS.

use std::{net::IpAddr, time::Duration};

use serde_json::Value as Json;
use wirebay_library::Map;

use super::record::{GuestRecord, Observed};
use crate::drivers::{
    common::settings::Settings,
    proxmox::{
        api::{ApiResult, Cause},
        config::{Kind, items},
        find::Guest,
        session::Session,
    },
};

/// How long a guest gets to report its IPv4 address before DNS is asked, which may still hold a former machine's.
const DNS_FALLBACK_DELAY: Duration = Duration::from_mins(1);
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);

/// The address without its prefix length. `None` for `dhcp`.
pub(super) fn host_of(address: &str) -> Option<&str> {
    address.split_once('/').map(|(host, _)| host)
}

fn is_usable(address: &IpAddr) -> bool {
    let is_link_local = match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    !is_link_local && !address.is_unspecified() && !address.is_multicast()
}

/// The usable addresses of the interface with this MAC, from a VM's agent or a container.
fn addresses(reply: &Json, mac: &str) -> Vec<IpAddr> {
    let has_mac = |it: &&Json| {
        ["hardware-address", "hwaddr"].iter().any(|key| it[key].as_str().is_some_and(|it| it.eq_ignore_ascii_case(mac)))
    };
    let interfaces = items(reply.get("result").unwrap_or(reply)).iter().filter(has_mac);
    let texts = interfaces.flat_map(|it| {
        items(&it["ip-addresses"]).iter().map(|address| &address["ip-address"]).chain([&it["inet"], &it["inet6"]])
    });
    texts.filter_map(|text| text.as_str()?.split('/').next()?.parse().ok()).filter(is_usable).collect()
}

/// Prefers the known address, so that a second one changes nothing, and then IPv4.
fn choose(found: &[IpAddr], known: Option<&str>) -> Option<IpAddr> {
    found.iter().min_by_key(|it| (Some(it.to_string().as_str()) != known, it.is_ipv6())).copied()
}

pub(super) struct AddressLookup<'a> {
    pub session: &'a Session<'a>,
    pub guest: &'a Guest,
    pub observed: &'a Observed,
    pub settings: &'a Map,
}

impl AddressLookup<'_> {
    fn static_address(&self) -> Option<String> {
        if self.observed.configured.snippets.contains_key("network") {
            return None;
        }
        let is_told = self.guest.kind == Kind::Lxc || self.observed.configured.has_cloud_init;
        let address =
            if is_told { self.observed.effective().field("address").as_str() } else { self.settings.text("address") };
        address.and_then(host_of).map(str::to_owned)
    }

    async fn ask_guest(&self, known: Option<&str>) -> ApiResult<Option<IpAddr>> {
        let path = if self.guest.kind == Kind::Qemu { "/agent/network-get-interfaces" } else { "/interfaces" };
        let reply = self.session.get(&self.guest.path(path)).await?;
        Ok(choose(&addresses(&reply, self.observed.effective().field("mac").as_str().unwrap_or_default()), known))
    }

    fn dns_name(&self) -> String {
        let name = self.guest.name().unwrap_or_default();
        let domain =
            self.observed.configured.field("searchDomain").as_str().or(self.session.access.search_domain.as_deref());
        match domain.and_then(|domains| domains.split_whitespace().next()) {
            Some(domain) if !name.contains('.') => format!("{name}.{domain}"),
            _ => name,
        }
    }

    fn namesakes_addresses(&self) -> Vec<String> {
        self.session.cx.records.namesakes().iter().filter_map(|it| GuestRecord::of(it)?.address).collect()
    }

    async fn ask_dns(&self, known: Option<&str>) -> Option<IpAddr> {
        let found = tokio::time::timeout(LOOKUP_TIMEOUT, tokio::net::lookup_host((self.dns_name(), 0))).await;
        let found: Vec<_> = found.ok()?.ok()?.map(|it| it.ip()).filter(is_usable).collect();
        // The old and the new machine of a replacement share a name, and DNS may still point at the old one.
        let taken = self.namesakes_addresses();
        choose(&found, known).filter(|_| !found.iter().any(|it| taken.contains(&it.to_string())))
    }

    /// Looks once, and keeps the recorded address if nothing answers.
    pub(super) async fn refresh(&self, record: &mut GuestRecord) {
        let known = record.address.clone();
        let known = known.as_deref();
        if let Some(address) = self.static_address() {
            (record.address, record.address_is_from_dns) = (Some(address), false);
        } else if self.observed.running {
            // An IPv4 lease that is being renewed must not give way to an IPv6 address.
            let is_no_worse = |it: &IpAddr| it.is_ipv4() || known.is_some_and(|known| known.contains(':'));
            if let Some(address) = self.ask_guest(known).await.ok().flatten().filter(is_no_worse) {
                (record.address, record.address_is_from_dns) = (Some(address.to_string()), false);
            } else if record.address_is_from_dns
                && let Some(address) = self.ask_dns(known).await
            {
                record.address = Some(address.to_string());
            }
        }
    }

    /// Waits until the guest, or else DNS, tells its address.
    pub(super) async fn wait(&self, record: &mut GuestRecord) -> ApiResult<()> {
        if self.static_address().is_some() || !self.observed.running {
            self.refresh(record).await;
            return Ok(());
        }
        let (mut wait, known) = (self.session.wait(), record.address.clone());
        loop {
            let answer = self.ask_guest(known.as_deref()).await;
            let cannot_answer =
                answer.as_ref().is_err_and(|it| it.cause == Cause::Denied || it.mentions(&["agent configured"]));
            let is_late = cannot_answer || wait.elapsed() >= DNS_FALLBACK_DELAY.min(self.session.timeout / 2);
            let told = answer.as_ref().ok().copied().flatten().filter(|address| address.is_ipv4() || is_late);
            let found = if told.is_none() && is_late { self.ask_dns(known.as_deref()).await } else { told };
            if let Some(address) = found {
                (record.address, record.address_is_from_dns) = (Some(address.to_string()), told.is_none());
                return Ok(());
            }
            let why = match &answer {
                Ok(_) => "it has no lease yet",
                Err(error) if error.mentions(&["agent configured"]) => "it has no guest agent",
                Err(error) if error.mentions(&["agent is not running"]) => {
                    "its guest agent is not running (if its image has none, give it a static `address`)"
                }
                Err(error) => &error.text,
            };
            let dns = match (is_late, self.namesakes_addresses().is_empty()) {
                (false, _) => String::new(),
                (true, true) => format!(", and DNS does not know {}", self.dns_name()),
                (true, false) => format!(", and DNS has no address for {} but the old machine's", self.dns_name()),
            };
            wait.pause(&format!("the address of {}: {why}{dns}", self.guest)).await?;
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_usable_address_on_the_guests_own_card_counts() {
        let card = |mac: &str, all: &[&str]| {
            let all: Vec<_> = all.iter().map(|address| json!({"ip-address": address})).collect();
            json!({"hardware-address": mac, "ip-addresses": all})
        };
        let own = card("bc:01", &["0.0.0.0", "169.254.1.1", "fe80::1", "fd00::5", "10.0.0.5", "10.0.0.9"]);
        let found = addresses(&json!({"result": [card("02:42", &["172.17.0.1"]), {"name": "down"}, own]}), "BC:01");
        assert_eq!(found.len(), 3);
        assert_eq!(choose(&found, None).unwrap().to_string(), "10.0.0.5");
        assert_eq!(choose(&found, Some("10.0.0.9")).unwrap().to_string(), "10.0.0.9");
        assert_eq!(addresses(&json!([{"hwaddr": "bc:01", "inet": "10.0.0.7/24"}]), "BC:01").len(), 1);
        assert!(addresses(&Json::Null, "BC:01").is_empty());
    }
}

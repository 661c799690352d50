use jiff::Timestamp;
use serde_json::{Value as Json, json};

use crate::{
    Effect,
    drivers::harness::{Bench, Made, replaces},
};

async fn key(algorithm: &str) -> Json {
    let key = Bench::new("tls.key").create(json!({"algorithm": algorithm})).await;
    assert_eq!(key.secrets(), ["privateKey"]);
    json!({"$secret": key.text("privateKey")})
}

async fn authority(with: Json) -> Made {
    Bench::new("tls.authority").create(with).await
}

fn signed_by(issuer: &Made, mut with: Json) -> Json {
    with["issuerChain"] = issuer.text("chain").into();
    with["issuerKey"] = json!({"$secret": issuer.settings["key"].as_str()});
    with
}

/// Verifies strictly, and leaves the files in the workspace.
fn verify(root: &str, leaf: &Made, options: &str) -> Bench {
    let bench = Bench::new("tls.certificate");
    bench.put("root", root);
    bench.put("chain", leaf.text("chain"));
    assert_eq!(
        bench.sh(&format!("openssl verify -x509_strict -CAfile root -untrusted chain {options} chain")),
        "chain: OK"
    );
    bench
}

#[tokio::test]
async fn openssl_strictly_verifies_a_chain_with_an_intermediate_in_every_algorithm() {
    for algorithm in ["ecdsa-p256", "ecdsa-p384", "ed25519"] {
        let root = authority(json!({"key": key(algorithm).await, "commonName": "Root", "organization": "Örg"})).await;
        let middle = authority(signed_by(&root, json!({"key": key(algorithm).await, "commonName": "Middle"}))).await;
        let names = ["*.Example.test", "bücher.test", "127.0.0.1", "::1"];
        let with = json!({"key": key(algorithm).await, "names": names, "usages": ["server", "client"]});
        let leaf = Bench::new("tls.certificate").create(signed_by(&middle, with)).await;
        assert_eq!((leaf.secrets(), leaf.text("root")), (vec![], root.text("certificate")));
        verify(leaf.text("root"), &leaf, "-purpose sslserver -verify_hostname a.example.test -verify_ip ::1");
        let files = verify(leaf.text("root"), &leaf, "-purpose sslclient -verify_hostname xn--bcher-kva.test");
        files.put("key", leaf.settings["key"].as_str().unwrap());
        assert_eq!(files.sh("openssl pkey -in key -pubout"), files.sh("openssl x509 -in chain -noout -pubkey"));
        assert!(files.sh("openssl x509 -in chain -outform der | sha256sum").starts_with(leaf.text("fingerprint")));
    }
}

#[tokio::test]
async fn an_authority_is_renewed_when_due_and_what_it_issued_stays_valid() {
    let with = json!({"key": key("ecdsa-p256").await, "commonName": "Root", "validity": "30d", "renewBefore": "7d"});
    let (bench, mut old) = (Bench::new("tls.authority"), authority(with.clone()).await);
    let not_after: Timestamp = old.text("notAfter").parse().unwrap();
    assert_eq!(not_after.as_second() - old.object.renew_at.unwrap().as_second(), 7 * 86_400);
    assert_eq!(bench.diff(with.clone(), old.unverified()).await.effect, Effect::Keep);
    old.object.renew_at = Some(Timestamp::now());
    assert_eq!(replaces(&bench.diff(with.clone(), old.prior()).await), Some((true, true)));

    let leaf = signed_by(&old, json!({"key": key("ed25519").await, "names": "a.test"}));
    let (leaf, renewed) = (Bench::new("tls.certificate").create(leaf).await, authority(with).await);
    assert_ne!(renewed.text("certificate"), old.text("certificate"));
    verify(renewed.text("certificate"), &leaf, "");
}

#[tokio::test]
async fn a_certificate_ends_with_its_authority_and_is_renewed_only_with_it() {
    let root = authority(json!({"key": key("ecdsa-p256").await, "commonName": "Root", "validity": "1h"})).await;
    let with = signed_by(&root, json!({"key": key("ecdsa-p256").await, "names": ["a.test"]}));
    let bench = Bench::new("tls.certificate");
    let leaf = bench.create(with.clone()).await;
    assert_eq!((leaf.text("notAfter"), leaf.object.renew_at), (root.text("notAfter"), None));
    assert_eq!(bench.diff(with.clone(), leaf.prior()).await.effect, Effect::Keep);

    let renewed = authority(json!({"key": root.settings["key"].as_str(), "commonName": "Root"})).await;
    let with = signed_by(&renewed, with);
    let diff = bench.diff(with.clone(), leaf.prior()).await;
    assert!(diff.effect == Effect::Write && diff.results["certificate"].is_unknown());
    let longer = bench.write(with, Some(leaf.prior())).await.unwrap();
    assert!(longer.text("notAfter") > leaf.text("notAfter") && longer.object.renew_at.is_some());
}

#[tokio::test]
async fn wrong_settings_are_named() {
    let root = authority(json!({"key": key("ecdsa-p256").await, "commonName": "Root"})).await;
    let good = signed_by(&root, json!({"key": key("ecdsa-p256").await, "names": ["a.test"]}));
    let bench = Bench::new("tls.certificate");
    let leaf = bench.create(good.clone()).await;
    for (name, value, cause) in [
        ("names", json!(["https://a.test"]), "each is a DNS name"),
        ("names", json!([]), "with something in it"),
        ("renewBefore", json!("90d"), "must be shorter than `validity`"),
        ("key", json!("nonsense"), "`key` must be a private key"),
        ("issuerKey", key("ecdsa-p256").await, "`issuerKey` is not the key"),
        ("issuerChain", json!(leaf.text("chain")), "is not an authority's"),
        ("issuerChain", json!("nonsense"), "must hold the issuer's certificate"),
    ] {
        let mut with = good.clone();
        with[name] = value;
        let refusal = bench.refusal(with).await;
        assert!(refusal.contains(cause), "{refusal}");
    }
}

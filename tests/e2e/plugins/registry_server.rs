//! A provider registry on loopback, which serves the real random provider under the name `acme/random`.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Cursor, Write},
    net::{TcpListener, TcpStream},
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
    thread,
};

use parking_lot::Mutex;
use pgp::{
    composed::{DetachedSignature, KeyType, SecretKeyParamsBuilder, SignedSecretKey, SubkeyParamsBuilder},
    crypto::hash::HashAlgorithm,
    packet::{SignatureConfig, SignatureType, Subpacket, SubpacketData},
    ser::Serialize,
    types::{ExpirationDuration, KeyDetails, Password, Timestamp},
};
use serde_json::json;
use sha2::{Digest, Sha256};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use crate::support::{files, wait_until};

pub(super) const PROGRAM: &str = "terraform-provider-random_v0";

/// The folder of the real random provider, whose name is this machine's platform.
static RANDOM: LazyLock<PathBuf> = LazyLock::new(|| {
    let mirror = std::env::var("TEST_PLUGINS").expect("run this test through tests/run or tests/with-tools");
    let only = |folder: PathBuf| folder.read_dir().unwrap().next().unwrap().unwrap().path();
    only(only(Path::new(&mirror).join("registry.opentofu.org/hashicorp/random")))
});

static REAL: LazyLock<Package> = LazyLock::new(|| Package::of(&[(PROGRAM, &real_program()), ("LICENSE", b"")]));

pub(super) fn platform() -> &'static str {
    RANDOM.file_name().unwrap().to_str().unwrap()
}

pub(super) fn real_program() -> Vec<u8> {
    files(&RANDOM).into_values().max_by_key(Vec::len).unwrap()
}

#[derive(Clone)]
pub(super) struct Package {
    zip: Arc<[u8]>,
    pub(super) sum: String,
}

impl Package {
    pub(super) fn real() -> Package {
        REAL.clone()
    }

    /// One that can be installed, and not run.
    pub(super) fn small(content: &str) -> Package {
        Package::of(&[(PROGRAM, content.as_bytes())])
    }

    /// A name that ends in `@` is a link to its content.
    pub(super) fn of(entries: &[(&str, &[u8])]) -> Package {
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        for (name, content) in entries {
            // Deflating the real program takes a debug build many seconds.
            let method = if content.len() > 1 << 20 { CompressionMethod::Stored } else { CompressionMethod::Deflated };
            let options = SimpleFileOptions::default().compression_method(method);
            match name.strip_suffix('@') {
                Some(link) => zip.add_symlink(link, String::from_utf8_lossy(content), options).unwrap(),
                None => {
                    zip.start_file(name, options).unwrap();
                    zip.write_all(content).unwrap();
                }
            }
        }
        let zip = zip.finish().unwrap().into_inner();
        Package { sum: hex::encode(Sha256::digest(&zip)), zip: zip.into() }
    }
}

/// Made in 2020. Like HashiCorp's, it signs with a subkey.
pub(super) fn new_key() -> SignedSecretKey {
    let at = Timestamp::from_secs(1_600_000_000);
    let subkey = SubkeyParamsBuilder::default().key_type(KeyType::Ed25519).can_sign(true).created_at(at).build();
    let mut key = SecretKeyParamsBuilder::default();
    key.key_type(KeyType::Ed25519).can_certify(true).created_at(at).primary_user_id("Acme".into());
    key.subkey(subkey.unwrap()).build().unwrap().generate(&mut rand_for_pgp::rng()).unwrap()
}

/// The same key, with a life of one day.
pub(super) fn expired(mut key: SignedSecretKey) -> SignedSecretKey {
    let (primary, user) = (&key.primary_key, &mut key.details.users[0]);
    let mut config = SignatureConfig::from_key(&mut rand_for_pgp::rng(), primary, SignatureType::CertPositive).unwrap();
    let facts = [
        SubpacketData::SignatureCreationTime(Timestamp::now()),
        SubpacketData::IssuerFingerprint(primary.fingerprint()),
        SubpacketData::KeyExpirationTime(ExpirationDuration::from_secs(86_400.try_into().unwrap())),
    ];
    config.hashed_subpackets = facts.map(|fact| Subpacket::regular(fact).unwrap()).into();
    let tag = pgp::types::Tag::UserId;
    user.signatures =
        vec![config.sign_certification(primary, primary.public_key(), &Password::empty(), tag, &user.id).unwrap()];
    key
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Delivery {
    #[default]
    Whole,
    /// One byte is changed.
    Tampered,
    CutOff,
    /// Half comes, and the rest once this has changed.
    Stalled,
}

pub(super) struct Stock {
    pub(super) versions: BTreeMap<&'static str, Package>,
    pub(super) signer: SignedSecretKey,
    /// Those that the registry gives.
    pub(super) keys: Vec<SignedSecretKey>,
    pub(super) delivery: Delivery,
    /// For the next request whose path ends so: a status, or `None` to hang up. Each is used once.
    pub(super) faults: Vec<(&'static str, Option<&'static str>)>,
    pub(super) warnings: Vec<&'static str>,
    /// What the registry's own port asks for. Packages come from another.
    pub(super) token: Option<&'static str>,
    /// Each path that was asked for, with the port that was asked and whether a token came along.
    pub(super) requests: Vec<(u16, String, bool)>,
}

pub(super) struct Registry {
    pub(super) stock: Arc<Mutex<Stock>>,
    pub(super) ports: [u16; 2],
    /// The address of its one plugin.
    pub(super) plugin: String,
}

impl Registry {
    pub(super) fn start(versions: impl IntoIterator<Item = (&'static str, Package)>) -> Registry {
        let (versions, signer) = (versions.into_iter().collect(), new_key());
        let keys = vec![new_key(), signer.clone()];
        let stock = Stock {
            versions,
            signer,
            keys,
            delivery: Delivery::Whole,
            faults: Vec::new(),
            warnings: Vec::new(),
            token: None,
            requests: Vec::new(),
        };
        let stock = Arc::new(Mutex::new(stock));
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let ports = listeners.each_ref().map(|listener| listener.local_addr().unwrap().port());
        for listener in listeners {
            let stock = Arc::downgrade(&stock);
            thread::spawn(move || {
                for (stream, stock) in listener.incoming().flatten().map_while(|it| Some((it, stock.upgrade()?))) {
                    thread::spawn(move || serve(&stream, &stock, ports));
                }
            });
        }
        Registry { stock, ports, plugin: format!("127.0.0.1:{}/acme/random", ports[0]) }
    }

    pub(super) fn downloads(&self) -> usize {
        self.stock.lock().requests.iter().filter(|(_, path, _)| path.ends_with("/package.zip")).count()
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.stock.lock().delivery = Delivery::Whole;
    }
}

/// By hand, since a server that is well made cannot be told to stop halfway.
fn serve(mut stream: &TcpStream, stock: &Mutex<Stock>, ports: [u16; 2]) -> std::io::Result<()> {
    let head: Vec<_> = BufReader::new(stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
    let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    let token = head.iter().find_map(|line| line.strip_prefix("authorization: Bearer "));
    let port = stream.local_addr()?.port();
    let (status, mut body, delivery) = {
        let mut stock = stock.lock();
        stock.requests.push((port, path.to_owned(), token.is_some()));
        let fault = stock.faults.iter().position(|(end, _)| path.ends_with(end)).map(|at| stock.faults.remove(at).1);
        if let Some(status) = fault {
            return status.map_or(Ok(()), |it| write!(stream, "HTTP/1.1 {it}\r\nconnection: close\r\n\r\n"));
        }
        let (status, body) = match stock.answer(path) {
            _ if port == ports[0] && stock.token.is_some_and(|wanted| token != Some(wanted)) => {
                ("401 No".into(), vec![])
            }
            _ if port == ports[0] && path.starts_with("/files/") => (
                format!("302 Found\r\nlocation: http://127.0.0.1:{}{}", ports[1], path.replace("/get", "/package.zip")),
                vec![],
            ),
            Some(body) => ("200 OK".to_owned(), body),
            None => ("404 Not Found".to_owned(), vec![]),
        };
        (status, body, if path.ends_with("/package.zip") { stock.delivery } else { Delivery::Whole })
    };
    write!(stream, "HTTP/1.1 {status}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n", body.len())?;
    let half = body.len() / 2;
    stream.write_all(&body[..half])?;
    match delivery {
        Delivery::Whole => {}
        Delivery::Tampered => body[half] ^= 1,
        Delivery::CutOff => return Ok(()),
        Delivery::Stalled => wait_until("the rest to be let through", || stock.lock().delivery != Delivery::Stalled),
    }
    stream.write_all(&body[half..])
}

impl Stock {
    fn answer(&self, path: &str) -> Option<Vec<u8>> {
        let (os, arch) = platform().split_once('_').unwrap();
        let sums = |version: &str| {
            let sum = &self.versions.get(version)?.sum;
            Some(format!(
                "{}  random_plan9_mips.zip\n{sum}  random.zip\n{}  manifest.json\n",
                "0".repeat(64),
                "1".repeat(64)
            ))
        };
        let document = match path.split('/').skip(1).collect::<Vec<_>>()[..] {
            [".well-known", "terraform.json"] => json!({"providers.v1": "/v1/", "login.v1": {"client": "x"}}),
            ["v1", "acme", "random", "versions"] => {
                let listed = |version, protocol, os| json!({"version": version, "protocols": [protocol], "platforms": [{"os": os, "arch": arch}]});
                let unfit = [listed("3.98.0", "5.0", "plan9"), listed("3.99.0", "4.0", os)];
                let versions: Vec<_> = self.versions.keys().map(|it| listed(it, "5.0", os)).chain(unfit).collect();
                json!({"versions": versions, "warnings": self.warnings})
            }
            ["v1", "acme", "random", version, "download", its_os, its_arch] if (its_os, its_arch) == (os, arch) => {
                let armored = self.keys.iter().map(|key| key.to_public_key().to_armored_string(Default::default()));
                json!({
                    "filename": "random.zip",
                    "shasum": self.versions.get(version)?.sum,
                    "download_url": format!("/files/{version}/get"),
                    "shasums_url": format!("/files/{version}/sums"),
                    "shasums_signature_url": format!("/files/{version}/sums.sig"),
                    "signing_keys": {"gpg_public_keys": armored.map(|it| json!({"ascii_armor": it.unwrap()})).collect::<Vec<_>>()},
                })
            }
            ["files", version, "package.zip"] => return Some(self.versions.get(version)?.zip.to_vec()),
            ["files", version, "sums"] => return sums(version).map(String::into_bytes),
            ["files", version, "sums.sig"] => {
                let (key, sums) = (&self.signer.secret_subkeys[0].key, sums(version)?);
                let signature = DetachedSignature::sign_binary_data(
                    &mut rand_for_pgp::rng(),
                    key,
                    &Password::empty(),
                    HashAlgorithm::Sha256,
                    sums.as_bytes(),
                );
                return signature.unwrap().to_bytes().ok();
            }
            _ => return None,
        };
        Some(document.to_string().into_bytes())
    }
}

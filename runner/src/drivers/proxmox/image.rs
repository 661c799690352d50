//! `proxmox.image`: a cloud image, container template or ISO that the cluster downloads.

use std::sync::Arc;

use async_trait::async_trait;
use reqwest::Method;
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};
use url::Url;
use wirebay_library::{Change, Map, ResourceType, Value};

use super::{
    access,
    api::{ApiError, ApiResult, Cause, encoded},
    cluster::Clusters,
    cluster_url,
    compression::split_compression,
    config::storage_of,
    creation, identifier, new_address,
    placement::Requirements,
    relocation,
    session::{DEFAULT_TIMEOUT, Session},
    unpack::Unpacked,
};
use crate::{
    Context, Diff, Effect, Failure, Object, ObjectKind, Observation, Owner, Prior, Provider, ProviderError,
    drivers::common::{
        compare::{Coexist, Comparison},
        settings::{Check, Reading, Settings, duration, failed, map, one_of, optional, required},
    },
};

/// Each kind of content, with the endings that Proxmox takes for it.
const CONTENTS: [(&str, &[&str]); 3] = [
    ("import", &[".qcow2", ".raw", ".vmdk"]),
    ("vztmpl", &[".tar.zst", ".tar.xz", ".tar.gz", ".tar.bz2", ".tar"]),
    ("iso", &[".iso", ".img"]),
];
const ALGORITHMS: [(&str, usize); 6] =
    [("md5", 32), ("sha1", 40), ("sha224", 56), ("sha256", 64), ("sha384", 96), ("sha512", 128)];
const SOURCE: [&str; 6] = ["url", "checksum", "content", "fileName", "storage", "node"];

pub(super) struct Image(pub Arc<Clusters>);

impl Image {
    pub(super) const TYPE: ResourceType = ResourceType {
        name: "proxmox.image",
        attributes: &[
            required("cluster"),
            required("url"),
            optional("checksum"),
            optional("content"),
            optional("fileName"),
            optional("storage"),
            optional("node"),
            optional("timeout"),
        ],
        results: &["volume", "content", "nodes"],
        verbs: &[],
    };
}

fn url(value: &Value) -> Reading {
    let url = value.as_str().and_then(|text| Url::parse(text.trim()).ok());
    let url = url.filter(|url| ["http", "https"].contains(&url.scheme())).ok_or("an http or https address")?;
    Ok(url.as_str().into())
}

/// Normalises a checksum to `ALGORITHM:HEX`.
fn checksum(value: &Value) -> Reading {
    let text = value.as_text().unwrap_or_default().trim().to_ascii_lowercase();
    let (named, digits) = text.split_once(':').unwrap_or(("", &text));
    let fits = |(name, length): &&(&str, usize)| digits.len() == *length && ["", *name].contains(&named);
    let algorithm = ALGORITHMS.iter().find(fits).filter(|_| hex::decode(digits).is_ok());
    let (algorithm, _) = algorithm.ok_or("a digest in hexadecimal, such as sha256:9f86…")?;
    Ok(format!("{algorithm}:{digits}").into())
}

fn last_segment(url: &str) -> &str {
    url.split(['?', '#']).next().and_then(|path| path.rsplit('/').next()).unwrap_or_default()
}

fn unpacked_name(name: &str) -> &str {
    split_compression(name).map_or(name, |(name, _)| name)
}

/// The ending of a file that is to be unpacked. A container's template stays as it is.
fn compression(settings: &Map) -> Option<&str> {
    let (_, ending) = split_compression(last_segment(settings.text("url")?))?;
    Some(ending).filter(|_| settings.text("content") != Some("vztmpl"))
}

fn endings(content: &str) -> &'static [&'static str] {
    CONTENTS.iter().find(|(known, _)| *known == content).map_or(&[], |(_, endings)| endings)
}

/// A file cannot bear a mark, so a generated name contains a digest of the mark.
fn file_name(settings: &Map, mark: &str) -> Result<String, ProviderError> {
    if let Some(name) = settings.text("fileName") {
        return Ok(name.to_owned());
    }
    let (url, endings) = (settings.need_text("url")?, endings(settings.need_text("content")?));
    // A secret URL stays out of the name.
    let is_packed = compression(settings).is_some();
    let source = if is_packed { unpacked_name(last_segment(url)) } else { last_segment(url) };
    let name = if settings.value("url").is_secret() { "image" } else { source };
    // A `.img` is a qcow2 file as a rule, but one that had to be compressed is raw.
    let usual = endings.iter().find(|it| is_packed && **it == ".raw").or(endings.first());
    let ending = endings.iter().find(|it| source.ends_with(**it)).or(usual).unwrap_or(&"");
    let stem = name.trim_end_matches(ending).trim_end_matches(".img").chars().take(100);
    let stem: String = stem.map(|c| if c.is_ascii_alphanumeric() || "._".contains(c) { c } else { '-' }).collect();
    let digest = Sha256::digest(format!("{mark} {url} {:?}", settings.text("checksum")));
    Ok(format!("{stem}-wirebay-{}{ending}", hex::encode(&digest[..6])))
}

/// Where the file is, or is to be: on one node if the storage is shared, else on each.
struct ImageCopies {
    volume: String,
    nodes: Vec<String>,
    shared: bool,
}

impl ImageCopies {
    fn of(object: &Object) -> Option<ImageCopies> {
        let nodes = object.results.value("nodes").children().filter_map(|node| Some(node.as_str()?.to_owned()));
        let (volume, shared) = (object.results.text("volume")?.to_owned(), object.private.as_bool()?);
        Some(ImageCopies { volume, nodes: nodes.collect(), shared })
    }

    fn object(&self, settings: &Map) -> Object {
        let nodes = self.nodes.iter().map(|node| Value::from(node.as_str())).collect();
        let content = settings.value("content").clone();
        let results = map([("volume", self.volume.as_str().into()), ("content", content), ("nodes", nodes)]);
        Object { results, private: self.shared.into(), ..Object::default() }
    }

    async fn choose(session: &Session<'_>, settings: &Map) -> ApiResult<ImageCopies> {
        let (content, listing) = (settings.need_text("content")?, session.listing().await?);
        let requirements = Requirements { node: settings.text("node").map(str::to_owned), ..Requirements::default() };
        let mut offers = Vec::new();
        for node in session.candidates(&listing, &requirements).await? {
            let storages = session.storages(&node).await?.into_iter().filter(|it| it.accepts_content(content));
            offers.extend(storages.map(|storage| (storage, node.clone())));
        }
        offers.retain(|(storage, _)| settings.text("storage").is_none_or(|named| named == storage.name));
        offers.sort_by_cached_key(|(storage, node)| (!storage.shared, storage.name.clone(), node.clone()));
        let Some((storage, _)) = offers.first() else {
            let named = settings.text("storage").map(|name| format!(" {name}")).unwrap_or_default();
            return Err(ApiError::refused(format!(
                "no node has a storage{named} that takes `{content}` and that the token may use; \
                 content types are set under Datacenter, Storage"
            )));
        };
        let nodes = offers.iter().filter(|(it, _)| it.name == storage.name).map(|(_, node)| node.clone());
        Ok(ImageCopies {
            volume: format!("{}:{content}/{}", storage.name, file_name(settings, session.cx.mark)?),
            nodes: nodes.take(if storage.shared { 1 } else { usize::MAX }).collect(),
            shared: storage.shared,
        })
    }

    /// Each node with whether it has the file. For a shared storage, any online node can answer.
    async fn find_on_nodes(&self, session: &Session<'_>) -> ApiResult<Vec<(String, bool)>> {
        let (listing, mut found) = (session.listing().await?, Vec::new());
        for node in &self.nodes {
            let node = match (listing.require_reachable(node), listing.online().next()) {
                (Err(_), Some(other)) if self.shared => &other.name,
                (reachable, _) => reachable.map(|()| node)?,
            };
            found.push((node.clone(), session.volume(node, &self.volume).await?.is_some()));
        }
        Ok(found)
    }

    /// Whether this cluster has the file. It may have neither the nodes nor the storage.
    async fn exist_on_cluster(&self, session: &Session<'_>) -> ApiResult<bool> {
        let listing = session.listing().await?;
        if !self.nodes.iter().any(|name| listing.nodes.iter().any(|node| node.name == *name)) {
            return Ok(false);
        }
        match self.find_on_nodes(session).await {
            Err(error) if error.mentions(&["does not exist", "is not available"]) => Ok(false),
            found => Ok(found?.iter().any(|(_, has)| *has)),
        }
    }

    fn storage_path(&self, node: &str) -> String {
        format!("/nodes/{node}/storage/{}", storage_of(&self.volume).unwrap_or_default())
    }

    /// Fetches and decompresses the image on this machine. `None` if the cluster can download it by itself.
    async fn unpack(&self, session: &Session<'_>, settings: &Map) -> ApiResult<Option<Unpacked>> {
        let (url, content) = (settings.need_text("url")?, settings.need_text("content")?);
        let Some(compression) = compression(settings).filter(|it| content == "import" || *it == "xz") else {
            return Ok(None);
        };
        session
            .unpack((url, compression), settings.text("checksum"), (content, last_segment(&self.volume)))
            .await
            .map(Some)
    }

    async fn download(
        &self,
        session: &Session<'_>,
        settings: &Map,
        node: &str,
        unpacked: Option<&Unpacked>,
    ) -> ApiResult<()> {
        let (content, name) = (settings.need_text("content")?, last_segment(&self.volume));
        let mut body = json!({"url": settings.need_text("url")?, "content": content, "filename": name});
        if let Some((algorithm, digits)) = settings.text("checksum").and_then(|it| it.split_once(':')) {
            (body["checksum-algorithm"], body["checksum"]) = (algorithm.into(), digits.into());
        }
        if let Some(compression) = compression(settings) {
            body["compression"] = compression.into();
        }
        let _permit = session.heavy_task_permit().await?;
        let (what, path) = (format!("the download of {name} to {node}"), self.storage_path(node));
        let done = match unpacked {
            Some(image) => session.upload(&format!("the upload of {name} to {node}"), &path, image).await,
            None => session.run_task(&what, Method::POST, &(path + "/download-url"), &body).await,
        };
        match done {
            Err(error) if content == "import" && error.mentions(&["extension", "enumeration"]) => {
                let text = format!("{}; a cloud image takes Proxmox 8.4, or libpve-storage-perl 8.3.6", error.text);
                Err(ApiError { text, ..error })
            }
            Err(error) if error.is_in_doubt() || error.mentions(&["refusing to override"]) => {
                session.await_earlier_tasks(node, None, None).await?;
                session.volume(node, &self.volume).await?.map(drop).ok_or(error)
            }
            done => done,
        }
    }
}

#[async_trait]
impl Provider for Image {
    fn nature(&self) -> ObjectKind {
        ObjectKind::External
    }

    async fn check(&self, _: &Context<'_>, with: Map) -> Result<Map, ProviderError> {
        let with = Check::new(&Image::TYPE, with)?.read("url", url)?.read("checksum", checksum)?;
        let with = with.read("fileName", identifier)?.read("storage", identifier)?.read("node", identifier)?;
        let name = with.settings().text("fileName").or(with.settings().text("url").map(last_segment));
        // A cloud image often ends in `.img`, which Proxmox would take for an ISO.
        let guess = name.map_or(Value::Unknown, |name| {
            let ends_in = |ending: &&str| name.ends_with(ending) || unpacked_name(name).ends_with(ending);
            let known = CONTENTS.iter().find(|(_, endings)| endings.iter().any(ends_in));
            known.filter(|_| !ends_in(&".img")).map_or("import", |(content, _)| content).into()
        });
        let with = with.or("content", guess).read("content", one_of(&["import", "vztmpl", "iso"]))?;
        let settings = with.or("timeout", DEFAULT_TIMEOUT).read("timeout", duration)?.done();
        if let Some(content) = settings.text("content") {
            let endings = endings(content);
            if settings.text("fileName").is_some_and(|name| !endings.iter().any(|it| name.ends_with(it))) {
                return Err(failed(format!("for `{content}`, `fileName` must end in {}", endings.join(" or "))));
            }
            let is_archive = settings.text("url").is_some_and(|url| unpacked_name(last_segment(url)).ends_with(".tar"));
            if is_archive && content != "vztmpl" {
                return Err(failed(
                    "`url` names a tar archive; give the address of the image alone, compressed or not",
                ));
            }
        }
        access::check(settings)
    }

    fn identity(&self, _: &Context<'_>, settings: &Map) -> Option<String> {
        let place = |name| settings.text(name).map(|it| format!(" on {it}")).unwrap_or_default();
        let (name, url) = (settings.text("fileName")?, cluster_url(settings)?);
        Some(format!("the file {name}{}{} of {url}", place("storage"), place("node")))
    }

    async fn read(
        &self,
        cx: &Context<'_>,
        settings: &Map,
        recorded: Option<&Object>,
    ) -> Result<Observation, ProviderError> {
        if settings.value("cluster").has_unknown() || settings.value("content").is_unknown() {
            return Ok(Observation::CannotLook);
        }
        let session = Session::open(&self.0, cx, settings).await?;
        let copies = match recorded.and_then(ImageCopies::of) {
            Some(copies) => copies,
            None => ImageCopies::choose(&session, settings).await?,
        };
        let mut found = copies.find_on_nodes(&session).await?;
        if recorded.is_some() && found.iter().any(|(_, has)| !has) {
            // The download of an interrupted run goes on, and its file appears only at the end.
            for (node, _) in &found {
                session.await_earlier_tasks(node, None, None).await?;
            }
            found = copies.find_on_nodes(&session).await?;
        }
        let holders: Vec<_> = found.iter().filter(|(_, has)| *has).map(|(node, _)| Value::from(&**node)).collect();
        if holders.is_empty() {
            return Ok(Observation::Gone);
        }
        let object = copies.object(settings);
        let lacking = holders.len() < found.len();
        let drift = lacking.then(|| Change::of("nodes", object.results.value("nodes").clone(), holders));
        let owner = if settings.contains_key("fileName") { Owner::Unmarked } else { Owner::Us };
        Ok(Observation::Found { object, owner, drift: drift.into_iter().collect() })
    }

    async fn diff(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Diff, ProviderError> {
        let Some(prior) = prior else {
            let content = desired.value("content").clone();
            let results = map([("volume", Value::Unknown), ("content", content), ("nodes", Value::Unknown)]);
            return Ok(creation(desired, results));
        };
        if let Some((change, copies)) = new_address(prior.settings, desired).zip(ImageCopies::of(prior.object))
            && !copies.exist_on_cluster(&Session::open(&self.0, cx, desired).await?).await?
        {
            return Ok(relocation(change));
        }
        let comparison = Comparison { desired, prior };
        // A generated name depends on only these two settings.
        let renamed = !desired.contains_key("fileName") && comparison.changes_any(&["url", "checksum"]);
        let coexist = if renamed || comparison.changes_any(&["fileName"]) { Coexist::Can } else { Coexist::Cannot };
        let otherwise = if prior.unverified || !prior.drift.is_empty() { Effect::Write } else { Effect::Keep };
        let effect = comparison.replacement(&SOURCE, coexist).unwrap_or(otherwise);
        let mut diff =
            crate::drivers::common::compare::diff(effect, desired, Some(prior), prior.object.results.clone());
        diff.changes.retain(|change| !change.touches("cluster") && !change.touches("timeout"));
        Ok(diff)
    }

    async fn reconcile(&self, cx: &Context<'_>, desired: &Map, prior: Option<Prior<'_>>) -> Result<Object, Failure> {
        let session = Session::open(&self.0, cx, desired).await?;
        let copies = match prior.and_then(|prior| ImageCopies::of(prior.object)) {
            Some(copies) => copies,
            None => ImageCopies::choose(&session, desired).await?,
        };
        cx.records.checkpoint(copies.object(desired)).await?;
        // For a file that is there, Proxmox only compares the checksum, which an unpacked one no longer has.
        let compares = desired.contains_key("checksum") && compression(desired).is_none();
        let nodes: Vec<_> =
            copies.find_on_nodes(&session).await?.into_iter().filter(|(_, has)| !has || compares).collect();
        let unpacked = if nodes.is_empty() { None } else { copies.unpack(&session, desired).await? };
        for (node, _) in nodes {
            copies.download(&session, desired, &node, unpacked.as_ref()).await?;
        }
        Ok(copies.object(desired))
    }

    async fn diff_offline(
        &self,
        cx: &Context<'_>,
        desired: &Map,
        prior: Option<Prior<'_>>,
    ) -> Result<Diff, ProviderError> {
        super::diff_offline(self, cx, desired, prior).await
    }

    fn loss(&self, object: &Object) -> Option<String> {
        (object.results.text("content") == Some("iso")).then(|| "it is ejected from each VM that has it as a CD".into())
    }

    async fn delete(&self, cx: &Context<'_>, settings: &Map, recorded: Option<&Object>) -> Result<(), ProviderError> {
        let Some(copies) = recorded.and_then(ImageCopies::of) else { return Ok(()) };
        let session = Session::open(&self.0, cx, settings).await?;
        let holders: Vec<_> = copies.find_on_nodes(&session).await?.into_iter().filter(|(_, has)| *has).collect();
        if settings.text("content") == Some("iso") && !holders.is_empty() {
            session.eject(&copies.volume, |node| copies.shared || holders.iter().any(|(it, _)| it == node)).await?;
        }
        for (node, _) in &holders {
            let path = format!("{}/content/{}", copies.storage_path(node), encoded(&copies.volume));
            let what = format!("the delete of {}", copies.volume);
            session.run_task(&what, Method::DELETE, &path, &Json::Null).await.map_err(|error| match error.cause {
                Cause::Denied => {
                    ApiError { text: format!("{}; deleting a file needs Datastore.Allocate", error.text), ..error }
                }
                _ => error,
            })?;
        }
        Ok(())
    }
}

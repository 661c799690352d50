//! `plan --checkout`: has a server plan the checkout's blueprint, modules and files.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use wirebay_library::{Graph, NamedPath, SourceFile};

use super::{Session, checkout::found, client::Route};
use crate::{
    Error, ErrorCode,
    model::{CheckoutFile, CheckoutPlan, CheckoutPlanRequest, NamedCheckoutFiles, OperationRequest, Plan},
    ports::project::ProjectBackend,
    project::inheritance::bases,
    util::files,
};

/// The first request has only digests, and the second the contents that the server lacks. Its files may change in between.
const MAX_REQUESTS: usize = 3;

fn listing(files: &[SourceFile]) -> BTreeMap<String, CheckoutFile> {
    files.iter().map(|file| (file.path.clone(), CheckoutFile::from(file))).collect()
}

impl Session<'_> {
    pub(super) async fn plan_checkout(&self, project: &str, request: OperationRequest) -> Result<Plan, Error> {
        let blueprints = self.checkout_blueprints(project).await?;
        let (modules, named) = self.checkout_files(project, !blueprints.is_empty()).await?;
        let listed = |(named, files): &(NamedPath, Vec<SourceFile>)| NamedCheckoutFiles {
            named: named.clone(),
            files: listing(files),
        };
        let mut checkout = CheckoutPlanRequest {
            request,
            blueprints,
            modules: listing(&modules),
            named: named.iter().map(listed).collect(),
            contents: BTreeMap::new(),
        };
        for _ in 0..MAX_REQUESTS {
            let answer: CheckoutPlan = self.client.post(Route::of(project, &["plans", "checkout"]), &checkout).await?;
            if let Some(plan) = answer.plan {
                return Ok(plan);
            }
            let all = modules.iter().chain(named.iter().flat_map(|(_, files)| files));
            let wanted = all.map(|file| (file.digest(), file)).filter(|(digest, _)| answer.missing.contains(digest));
            checkout.contents.extend(wanted.map(|(digest, file)| (digest, STANDARD.encode(&file.content))));
        }
        Err(Error::new(ErrorCode::Unavailable, "the server's files keep changing; plan again"))
    }

    /// The project's text and those of its bases. Empty if the checkout has no blueprint of it.
    async fn checkout_blueprints(&self, project: &str) -> Result<BTreeMap<String, String>, Error> {
        let (checkout, mut texts) = (self.checkout(), BTreeMap::new());
        for name in [vec![project.to_owned()], bases(&checkout, project).await?].concat() {
            texts.extend(found(checkout.text(&name).await)?.map(|own| (name, own.text)));
        }
        Ok(texts)
    }

    /// The files of the modules, and those of each path that the blueprint's args name and the checkout has.
    async fn checkout_files(
        &self,
        project: &str,
        has_blueprint: bool,
    ) -> Result<(Vec<SourceFile>, Vec<(NamedPath, Vec<SourceFile>)>), Error> {
        let blueprint = match self.merged_checkout(project).await? {
            Some(merged) => merged,
            None if has_blueprint => self.checkout().blueprint(project).await?,
            None => Default::default(),
        };
        // Only the server may have the component whose arg names a path.
        let mut paths: Vec<NamedPath> = match self.client.get(Route::of(project, &["files"])).await {
            Err(error) if error.code == ErrorCode::NotFound => Vec::new(),
            paths => paths?,
        };
        let (library, project) = (self.checkout_library().await?, project.to_owned());
        files::blocking(move || {
            let read = |(name, path): (String, std::path::PathBuf)| {
                SourceFile::read(name, &path).map_err(|error| files::unavailable("read", &path, error))
            };
            let modules = library.module_paths().into_iter().map(read).collect::<Result<_, _>>()?;
            let graph = Graph::expand(&project, &blueprint, &library);
            paths.extend(graph.consulted.iter().flat_map(|it| &it.named).cloned());
            paths.sort();
            paths.dedup();
            let own = paths.into_iter().filter(|named| !named.path.starts_with(['/', '~']));
            let named = own.map(|named| (library.named_files(&named), named)).filter(|(files, _)| !files.is_empty());
            Ok((modules, named.map(|(files, named)| (named, files)).collect()))
        })
        .await
    }
}

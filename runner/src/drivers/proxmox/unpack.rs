//! Fetches, decompresses and uploads a compressed disk image, since Proxmox decompresses only ISOs.

use std::{
    fs::File,
    io::{self, Write},
    time::Duration,
};

use http_body_util::StreamBody;
use hyper::body::{Bytes, Frame};
use reqwest::{Body, Method, RequestBuilder};
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};
use url::Url;

use super::{
    api::{ApiError, ApiResult, Cause},
    compression::{CHUNK, unpack, verify},
    config::scalar_text,
    session::Session,
};
use crate::support::http::{client, root_cause};

/// The multipart body of an image's upload, in an anonymous file that disappears with this process.
pub(super) struct Unpacked {
    body: File,
    boundary: String,
}

impl Session<'_> {
    fn scratch_file(&self) -> io::Result<File> {
        // Prefer the private folder, since the system's temporary one is often in memory.
        let folder = &self.cx.environment.private;
        tempfile::tempfile_in(folder).or_else(|_| tempfile::tempfile())
    }

    async fn fetch(&self, url: &str) -> Result<File, String> {
        let url = Url::parse(url).map_err(|error| error.to_string())?;
        let client = client(self.cx.environment, &url, self.timeout, true, None).await?;
        let mut response = client.get(url).send().await.map_err(|error| root_cause(&error))?;
        if !response.status().is_success() {
            return Err(format!("its server answered {}", response.status()));
        }
        let unwritten = |error: io::Error| format!("cannot keep it on this machine: {error}");
        let mut file = tokio::fs::File::from_std(self.scratch_file().map_err(unwritten)?);
        while let Some(chunk) = response.chunk().await.map_err(|error| root_cause(&error))? {
            file.write_all(&chunk).await.map_err(unwritten)?;
        }
        file.flush().await.map_err(unwritten)?;
        Ok(file.into_std().await)
    }

    /// Fetches `url`, verifies it against `checksum`, and decompresses it for an upload as `name`.
    pub(super) async fn unpack(
        &self,
        (url, compression): (&str, &str),
        checksum: Option<&str>,
        (content, name): (&str, &str),
    ) -> ApiResult<Unpacked> {
        (self.cx.status)("fetching and unpacking the image");
        let unpacked = async {
            let (mut packed, mut random) = (self.fetch(url).await?, [0; 16]);
            getrandom::fill(&mut random).map_err(|error| error.to_string())?;
            let (boundary, body) = (hex::encode(random), self.scratch_file());
            let part = format!("--{boundary}\r\nContent-Disposition: form-data; name=");
            let head = format!(
                "{part}\"content\"\r\n\r\n{content}\r\n\
                 {part}\"filename\"; filename=\"{name}\"\r\nContent-Type: application/octet-stream\r\n\r\n"
            );
            let (checksum, cancel) = (checksum.map(str::to_owned), self.cx.cancel.clone());
            let (compression, name) = (compression.to_owned(), name.to_owned());
            let work = move || {
                checksum.map_or(Ok(()), |checksum| verify(&mut packed, &checksum))?;
                let mut body = body?;
                body.write_all(head.as_bytes())?;
                unpack(packed, &compression, &name, &mut body, &cancel)?;
                write!(body, "\r\n--{boundary}--\r\n")?;
                io::Result::Ok(Unpacked { body, boundary })
            };
            let done = tokio::task::spawn_blocking(work).await.map_err(|error| error.to_string())?;
            done.map_err(|error| error.to_string())
        };
        tokio::select! {
            biased;
            () = self.cx.cancel.requested() => Err(ApiError::new(Cause::Cancelled, "cancelled")),
            done = unpacked => done.map_err(|cause: String| ApiError::refused(format!("cannot fetch and unpack `url`: {cause}"))),
        }
    }

    /// `path` is the storage's path in the API.
    pub(super) async fn upload(&self, what: &str, path: &str, image: &Unpacked) -> ApiResult<()> {
        (self.cx.status)(&format!("waiting for {what}"));
        let fill = image.request_body(self.timeout).await;
        let fill = fill.map_err(|error| ApiError::refused(format!("cannot read the unpacked image: {error}")))?;
        let path = format!("{path}/upload");
        let task = tokio::select! {
            task = self.cluster.api.exchange(Method::POST, &path, fill) => task?,
            // Proxmox keeps nothing of an upload that breaks off.
            () = self.cx.cancel.requested() => return Err(ApiError::new(Cause::Cancelled, "cancelled")),
        };
        self.await_success(what, &scalar_text(&task).unwrap_or_default()).await
    }
}

impl Unpacked {
    async fn request_body(
        &self,
        timeout: Duration,
    ) -> io::Result<impl FnOnce(RequestBuilder) -> RequestBuilder + use<>> {
        let mut file = tokio::fs::File::from_std(self.body.try_clone()?);
        file.rewind().await?;
        // Proxmox rejects chunked requests, so the length must be sent.
        let (length, form) = (file.metadata().await?.len(), format!("multipart/form-data; boundary={}", self.boundary));
        let frames = futures::stream::try_unfold(file, |mut file| async move {
            let mut chunk = Vec::with_capacity(CHUNK);
            let length = file.read_buf(&mut chunk).await?;
            io::Result::Ok((length > 0).then(|| (Frame::data(Bytes::from(chunk)), file)))
        });
        Ok(move |request: RequestBuilder| {
            let request = request.timeout(timeout).header("content-length", length).header("content-type", form);
            request.body(Body::wrap(StreamBody::new(frames)))
        })
    }
}

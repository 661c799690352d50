//! The canvas, built and embedded.

use include_dir::{Dir, include_dir};

static CANVAS: Dir<'static> = include_dir!("$WIREBAY_CANVAS");

/// A file of the canvas.
pub struct Asset {
    pub content_type: &'static str,
    pub bytes: &'static [u8],
}

/// The file at `path`, such as `index.html` or `assets/index-1a2b.js`. Those under `assets/` never change.
pub fn asset(path: &str) -> Option<Asset> {
    let bytes = CANVAS.get_file(path)?.contents();
    let content_type = match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("txt") => "text/plain; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("woff2") => "font/woff2",
        _ => "application/octet-stream",
    };
    Some(Asset { content_type, bytes })
}

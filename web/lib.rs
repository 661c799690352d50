//! The canvas, built and embedded.

/// A file of the canvas.
pub struct Asset {
    pub content_type: &'static str,
    pub bytes: &'static [u8],
}

/// The file at `path`, such as `index.html` or `assets/index-1a2b.js`. Those under `assets/` never change.
pub fn asset(_path: &str) -> Option<Asset> {
    None
}

//! Random names and passwords.

pub(crate) const ALPHABET: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";

pub(crate) fn fill(bytes: &mut [u8]) {
    getrandom::fill(bytes).expect("the system has a random source");
}

pub(crate) fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    fill(&mut bytes);
    bytes
}

/// `length` letters and digits from the system's random source.
pub fn random_text(length: usize) -> String {
    // Six bits that fall outside the alphabet are drawn again: folding them back would favour its first letters.
    let draws = std::iter::repeat_with(random_bytes::<64>).flatten();
    draws.filter_map(|byte| ALPHABET.get(usize::from(byte & 63))).take(length).map(|byte| char::from(*byte)).collect()
}

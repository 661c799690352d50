//! Verifies a compressed file's checksum, and decompresses the image in it.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, Write},
    os::unix::fs::FileExt,
};

use ruzstd::decoding::{
    StreamingDecoder,
    errors::{FrameDecoderError, ReadFrameHeaderError::SkipFrame},
};
use sha2::Digest;

use crate::Cancel;

pub(super) const CHUNK: usize = 1 << 18;

/// A file's name without the ending of its compression, and that ending.
pub(super) fn split_compression(name: &str) -> Option<(&str, &str)> {
    name.rsplit_once('.').filter(|(_, ending)| ["xz", "gz", "zst", "bz2"].contains(ending))
}

fn digest<D: Digest>(file: &mut File) -> io::Result<String> {
    let (mut digest, mut chunk) = (D::new(), vec![0; CHUNK]);
    loop {
        match file.read(&mut chunk)? {
            0 => return Ok(hex::encode(digest.finalize())),
            length => digest.update(&chunk[..length]),
        }
    }
}

/// `checksum` is `ALGORITHM:HEX`.
pub(super) fn verify(file: &mut File, checksum: &str) -> io::Result<()> {
    let (algorithm, expected) = checksum.split_once(':').unwrap_or_default();
    file.rewind()?;
    let got = match algorithm {
        "md5" => digest::<md5::Md5>(file),
        "sha1" => digest::<sha1::Sha1>(file),
        "sha224" => digest::<sha2::Sha224>(file),
        "sha256" => digest::<sha2::Sha256>(file),
        "sha384" => digest::<sha2::Sha384>(file),
        _ => digest::<sha2::Sha512>(file),
    }?;
    if got == expected {
        Ok(())
    } else {
        Err(io::Error::other(format!("its {algorithm} is {got}, and not `checksum`")))
    }
}

fn copy(mut from: impl Read, to: &mut File, cancel: &Cancel) -> io::Result<()> {
    let mut chunk = vec![0; CHUNK];
    while !cancel.is_requested() {
        match from.read(&mut chunk)? {
            0 => return Ok(()),
            length => to.write_all(&chunk[..length])?,
        }
    }
    Err(io::Error::other("cancelled"))
}

/// Ignores what follows the last member, as gzip does. OpenWrt puts a signature there.
fn copy_gzip(mut packed: BufReader<File>, to: &mut File, cancel: &Cancel) -> io::Result<()> {
    loop {
        copy(flate2::bufread::GzDecoder::new(&mut packed), to, cancel)?;
        if packed.fill_buf()?.first() != Some(&0x1f) {
            return Ok(());
        }
    }
}

fn copy_zstd(mut packed: BufReader<File>, to: &mut File, cancel: &Cancel) -> io::Result<()> {
    while !packed.fill_buf()?.is_empty() {
        match StreamingDecoder::new(&mut packed) {
            Ok(mut frame) => {
                copy(&mut frame, to, cancel)?;
                let decoder = &frame.decoder;
                if decoder.get_checksum_from_data().is_some_and(|it| Some(it) != decoder.get_calculated_checksum()) {
                    return Err(io::Error::other("it is damaged"));
                }
            }
            Err(FrameDecoderError::ReadFrameHeaderError(SkipFrame { length, .. })) => {
                packed.seek_relative(length.into())?
            }
            Err(error) => return Err(io::Error::other(error)),
        }
    }
    Ok(())
}

/// Appends the image in `packed` to `to`. Fails unless `name` has the ending of its format, since Proxmox would accept
/// any `.raw` file as a disk.
pub(super) fn unpack(
    mut packed: File,
    compression: &str,
    name: &str,
    to: &mut File,
    cancel: &Cancel,
) -> io::Result<()> {
    packed.rewind()?;
    let (packed, start) = (BufReader::new(packed), to.stream_position()?);
    match compression {
        "xz" => copy(lzma_rust2::XzReader::new(packed, true), to, cancel),
        "bz2" => copy(bzip2::bufread::MultiBzDecoder::new(packed), to, cancel),
        "gz" => copy_gzip(packed, to, cancel),
        _ => copy_zstd(packed, to, cancel),
    }?;
    let mut magic = [0; 4];
    to.read_exact_at(&mut magic, start).map_err(|_| io::Error::other("it holds no image"))?;
    let format = match &magic {
        b"QFI\xfb" => ".qcow2",
        b"KDMV" => ".vmdk",
        _ => ".raw",
    };
    match [format, ".iso", ".img"].iter().any(|ending| name.ends_with(ending)) {
        true => Ok(()),
        false => Err(io::Error::other(format!("it holds a {format} image; give a `fileName` with that ending"))),
    }
}

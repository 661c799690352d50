//! Where an image goes, and one that is compressed.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    process::Command,
    thread,
};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{NOTHING, Site};
use crate::support::assert_has;

/// Serves `content` at any path, and returns its address.
fn serve(content: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            _ = write!(stream, "HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n", content.len());
            _ = stream.write_all(&content);
        }
    });
    url
}

/// In two streams, as a parallel compressor writes it.
fn compressed(site: &Site, image: &[u8], ending: &str) -> Vec<u8> {
    let pack = |half: &[u8]| {
        let Some((_, module)) = [("xz", "lzma"), ("gz", "gzip"), ("bz2", "bz2")].into_iter().find(|it| it.0 == ending)
        else {
            // A zstd frame with a window of 128 KiB, and blocks that are stored as they are.
            let (mut frame, last) = (vec![0x28, 0xb5, 0x2f, 0xfd, 0, 0x38], (half.len() - 1) / 100_000);
            for (at, block) in half.chunks(100_000).enumerate() {
                frame.extend([&(block.len() << 3 | usize::from(at == last)).to_le_bytes()[..3], block].concat());
            }
            return frame;
        };
        site.workspace.write("half", half);
        let script =
            format!("import sys, {module}; sys.stdout.buffer.write({module}.compress(open('half', 'rb').read()))");
        Command::new("python3").args(["-c", &script]).current_dir(site.workspace.path("")).output().unwrap().stdout
    };
    image.chunks(image.len().div_ceil(2)).flat_map(pack).collect()
}

fn ours(site: &Site) -> Vec<Value> {
    site.pve.list("volumes", json!({})).into_iter().filter(|it| it["volid"].to_string().contains("wirebay")).collect()
}

#[test]
fn a_compressed_image_reaches_each_node_unpacked_and_makes_a_vm() {
    let mut site = Site::new();
    let data: Vec<_> = (0..150_000u32).flat_map(|number| (number / 7).to_le_bytes()).collect();
    for (name, ending, magic, format) in [
        ("a.qcow2", "xz", &b"QFI\xfb"[..], "qcow2"),
        ("a.img", "gz", b"", "raw"),
        ("a.raw", "zst", b"", "raw"),
        ("a.vmdk", "bz2", b"KDMV", "vmdk"),
    ] {
        let image = [magic, &data].concat();
        let signature = if ending == "gz" { &b"# a signature"[..] } else { b"" };
        let packed = [&compressed(&site, &image, ending), signature].concat();
        let checksum = hex::encode(Sha256::digest(&packed));
        let url = format!("{}/{name}.{ending}", serve(packed));
        site.add("image", "image", json!({"url": url, "checksum": checksum, "storage": "local"}));
        assert_eq!(site.update("")[..3], ["upload"; 3]);
        let found: Vec<_> = ours(&site).iter().map(|it| json!([it["content"], it["format"], it["sha256"]])).collect();
        assert_eq!(found, vec![json!(["import", format, hex::encode(Sha256::digest(&image))]); 3]);
    }
    site.add("web", "vm", json!({"address": "127.9.9.9/8"}));
    site.wire("web", "image", json!("image.image"));
    site.update("");
    assert_eq!(site.update("image --force --refresh"), NOTHING);
}

#[test]
fn a_compressed_image_that_is_not_what_it_should_be_is_not_uploaded() {
    let mut site = Site::new();
    let packed = compressed(&site, b"QFI\xfb and the rest", "xz");
    let (whole, cut) = (serve(packed.clone()), serve(packed[..packed.len() - 9].to_vec()));
    for (args, words) in [
        (json!({"url": format!("{whole}/a.qcow2.xz"), "checksum": "ab".repeat(16)}), "its md5 is "),
        (json!({"url": format!("{whole}/a.img.xz")}), "holds a .qcow2 image; give a `fileName`"),
        (json!({"url": format!("{whole}/a.qcow2.gz")}), "invalid gzip header"),
        (json!({"url": format!("{cut}/a.qcow2.xz")}), "cannot fetch and unpack `url`"),
        (json!({"url": format!("{whole}/a.tar.xz"), "content": "import"}), "names a tar archive"),
    ] {
        site.add("image", "image", args);
        assert_has(&format!("{:?}", site.run("update").exits(1)), &[words]);
        assert_eq!(site.pve.writes(), NOTHING);
    }
}

#[test]
fn the_cluster_unpacks_an_iso_itself_and_no_image_goes_to_an_esxi_host() {
    let mut site = Site::new();
    site.pve.control("storage", json!({"name": "a-esxi", "type": "esxi", "content": ["import"], "shared": true}));
    site.add("iso", "image", json!({"url": "https://images.example.test/setup.iso.bz2"}));
    site.run("update").ok();
    let request = site.pve.requests().into_iter().find(|it| it["method"] == "POST").unwrap();
    assert_eq!([&request["parameters"]["compression"], &request["parameters"]["content"]], ["bz2", "iso"]);

    site.add("image", "image", json!({"url": "https://images.example.test/debian.qcow2"}));
    site.pve.control("set", json!({"version": "8.3.2"}));
    assert_has(&site.run("update").exits(1).stdout, &["takes Proxmox 8.4, or libpve-storage-perl 8.3.6"]);
    site.pve.control("set", json!({"version": "8.4.0"}));
    site.update("");
    assert_has(&ours(&site)[1]["volid"].to_string(), &["shared:import/debian-"]);
}

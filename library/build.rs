//! The standard modules are embedded, and cargo cannot see that by itself.

fn main() {
    println!("cargo::rerun-if-changed=std");
}

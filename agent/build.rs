//! Links a release build with `settled.ld`, since the kernel maps code in runs of pages, used or not.

use std::env::var;

/// These cannot add to their own script.
const OTHER_LINKERS: [&str; 3] = ["gold", "mold", "wild"];

fn main() {
    println!("cargo::rerun-if-changed=settled.ld");
    let text = |name: &str| var(name).unwrap_or_default();
    let linking = ["CARGO_ENCODED_RUSTFLAGS", "RUSTC_LINKER", "MOLD_PATH"].map(text).concat();
    if text("PROFILE") == "release" && !OTHER_LINKERS.iter().any(|name| linking.contains(name)) {
        println!("cargo::rustc-link-arg-bins=-T{}/settled.ld", text("CARGO_MANIFEST_DIR"));
    }
}

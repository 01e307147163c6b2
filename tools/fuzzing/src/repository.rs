//! Reads what seeds are made of: the manual's test vectors and examples, and the fixtures.

use std::fs;
use std::path::{Path, PathBuf};

pub fn path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(relative)
}

pub fn text(relative: &str) -> String {
    fs::read_to_string(path(relative)).unwrap_or_else(|error| panic!("{relative}: {error}"))
}

/// The names and bytes of the native protocol's test vectors.
pub fn vectors() -> Vec<(String, Vec<u8>)> {
    let page = text("docs/protocol.md");
    let block = page.split("```vectors\n").nth(1).unwrap().split("```").next().unwrap();
    let mut vectors: Vec<(String, Vec<u8>)> = Vec::new();
    for line in block.lines().filter(|line| !line.starts_with('#')) {
        match line.split(' ').next().unwrap() {
            "" => vectors.last_mut().unwrap().1.extend(hexadecimal(line)),
            name => vectors.push((name.into(), Vec::new())),
        }
    }
    vectors
}

pub fn messages() -> Vec<Vec<u8>> {
    let vectors = vectors().into_iter();
    vectors.filter_map(|(name, bytes)| name.starts_with("message-").then_some(bytes)).collect()
}

/// The bytes with which `line` starts. `2a*3` stands for `2a 2a 2a`.
pub fn hexadecimal(line: &str) -> impl Iterator<Item = u8> {
    let run = |word: &str| {
        let (byte, count) = word.split_once('*').unwrap_or((word, "1"));
        Some(vec![u8::from_str_radix(byte, 16).ok()?; count.parse().ok()?])
    };
    line.split_whitespace().map_while(run).flatten()
}

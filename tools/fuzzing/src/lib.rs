//! The fuzz targets, as plain functions that panic when Ringcast misbehaves. `tools/fuzz` runs them
//! under libFuzzer, and `cargo test` on their seeds. `docs/fuzzing.md` lists what each checks.

mod admin;
mod broker;
mod configuration;
mod datagrams;
mod disk;
mod input;
mod journal;
mod native;
mod repository;
mod selectors;
mod stomp;

/// The most that one input may hold at once. Inputs have 4 KB, and zlib inflates 1,000-fold.
const MEMORY_BYTES: u64 = 64 << 20;

pub struct Target {
    pub name: &'static str,
    pub seeds: fn() -> Vec<Vec<u8>>,
    check: fn(&[u8]),
}

pub const TARGETS: [Target; 7] = [
    Target { name: "native", seeds: native::seeds, check: native::check },
    Target { name: "datagrams", seeds: datagrams::seeds, check: datagrams::check },
    Target { name: "journal", seeds: journal::seeds, check: journal::check },
    Target { name: "selectors", seeds: selectors::seeds, check: selectors::check },
    Target { name: "configuration", seeds: configuration::seeds, check: configuration::check },
    Target { name: "admin", seeds: admin::seeds, check: admin::check },
    Target { name: "stomp", seeds: stomp::seeds, check: stomp::check },
];

impl Target {
    pub fn run(&self, input: &[u8]) {
        let peak = allocation_counter::measure(|| (self.check)(input)).bytes_max;
        assert!(peak <= MEMORY_BYTES, "{} bytes of input took {peak} of memory", input.len());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_target_has_seeds_and_passes_them() {
        for target in TARGETS {
            let seeds = (target.seeds)();
            assert!(seeds.len() >= 3, "{} has lost its seeds", target.name);
            for seed in seeds.iter().map(Vec::as_slice).chain([&[][..]]) {
                println!("{}: {}", target.name, seed.escape_ascii());
                target.run(seed);
            }
        }
    }
}

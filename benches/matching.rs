//! Finding a topic's subscribers among 1,000 to 100,000 patterns. A shard does this for a topic's
//! first message, and again after subscriptions change.

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use ringcast::destination::{Pattern, PatternTree};

const NAMES: usize = 1000;

fn name(instrument: usize) -> String {
    format!("quotes.venue{}.symbol{instrument}.bid", instrument % 20)
}

/// Seven in ten are literal. Each matches the name of its own instrument alone.
fn pattern(instrument: usize) -> Pattern {
    let text = match instrument % 10 {
        0 => format!("quotes.*.symbol{instrument}.bid"),
        1 => name(instrument).replace("bid", "*"),
        2 => name(instrument).replace("bid", ">"),
        _ => name(instrument),
    };
    Pattern::new(&text).expect("the pattern is valid")
}

fn matching(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("matching");
    group.throughput(Throughput::Elements(NAMES as u64));
    for patterns in [1_000, 10_000, 100_000] {
        let mut tree = PatternTree::default();
        (0..patterns).for_each(|instrument| tree.insert(&pattern(instrument), instrument));
        let mut random = fastrand::Rng::with_seed(1);
        let names: Vec<_> = (0..NAMES).map(|_| name(random.usize(..patterns))).collect();
        group.bench_function(BenchmarkId::new("patterns", patterns), |bencher| {
            bencher.iter(|| {
                let mut matches = 0;
                for name in &names {
                    tree.for_each_match(black_box(name), |_| matches += 1);
                }
                assert_eq!(matches, NAMES);
            })
        });
    }
}

criterion_group!(benches, matching);
criterion_main!(benches);

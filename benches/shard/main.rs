//! A message's whole path through the broker, from the publisher's bytes to the consumers', with no
//! sockets. Two shards run on one thread, so their time is the sum of both. Throughput counts the
//! copies that leave.

mod rig;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use ringcast::config::Config;

use self::rig::{Crowd, Rig, Route};

fn whole_path(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("shard");
    for (name, route, shards) in [
        ("topic_1_to_1", Route::Topics { subscribers: 1 }, 1),
        ("topic_1_to_16", Route::Topics { subscribers: 16 }, 1),
        ("topic_across_two_shards", Route::Topics { subscribers: 1 }, 2),
        ("multicast", Route::Multicast, 1),
        ("acknowledged_queue", Route::Queue, 1),
    ] {
        let mut rig = Rig::new(route, shards, Crowd::USUAL, Config::standalone());
        group.throughput(Throughput::Elements(
            u64::from(rig.messages_per_round()) * route.copies() as u64,
        ));
        group.bench_function(name, |bencher| bencher.iter(|| rig.round()));
    }
}

criterion_group!(benches, whole_path);
criterion_main!(benches);

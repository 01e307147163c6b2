//! What it costs to hand a batch to another core and get it back for reuse. A batch moves by its
//! pointers, so the cost is the same whatever it holds. Both threads spin, and need a CPU each.

use std::hint::spin_loop;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use ringcast::broker::ShardId;
use ringcast::runtime::mesh::{Cargo, Peer, mesh};

/// The two ends of the rings between two cores.
fn pair() -> (Peer, Peer) {
    let mut ends = mesh(&ShardId::all(2).collect::<Vec<_>>())
        .expect("an eventfd can be made")
        .into_iter()
        .flat_map(|node| node.peers);
    ends.next().zip(ends.next()).expect("each core has one peer")
}

fn send(peer: &mut Peer) {
    while !peer.has_room() {
        spin_loop();
    }
    let batch = peer.spare_batch();
    peer.send(Cargo::Mail(batch));
}

/// Returns whether anything had come.
fn receive(peer: &mut Peer) -> bool {
    let mut has_come = false;
    peer.receive(|_| has_come = true, drop);
    has_come
}

/// Runs `near` while another thread repeats `far`.
fn across_threads(near: impl FnOnce(&mut Peer), far: impl Fn(&mut Peer) + Sync) {
    let ((mut near_end, mut far_end), is_done) = (pair(), AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                far(&mut far_end);
            }
        });
        near(&mut near_end);
        is_done.store(true, Ordering::Relaxed);
    });
}

fn rings(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("rings");
    group.throughput(Throughput::Elements(1));
    group.bench_function("one_thread", |bencher| {
        let (mut sender, mut receiver) = pair();
        bencher.iter(|| {
            send(&mut sender);
            assert!(receive(&mut receiver));
        })
    });
    group.bench_function("stream", |bencher| {
        let take = |peer: &mut Peer| {
            if !receive(peer) {
                spin_loop();
            }
        };
        across_threads(|peer| bencher.iter(|| send(peer)), take)
    });
    group.bench_function("round_trip", |bencher| {
        let ask = |peer: &mut Peer| {
            send(peer);
            while !receive(peer) {
                spin_loop();
            }
        };
        let answer = |peer: &mut Peer| if receive(peer) { send(peer) } else { spin_loop() };
        across_threads(|peer| bencher.iter(|| ask(peer)), answer)
    });
}

criterion_group!(benches, rings);
criterion_main!(benches);

//! Journals on a simulated disk that crashes, held against a model; and the offline tools and the
//! format's fixture, on real files.

mod crashes;
mod disk;
mod extension;
mod faults;
mod fixture;
mod forged;
mod model;
mod sample;
mod tools;
mod workload;
mod world;

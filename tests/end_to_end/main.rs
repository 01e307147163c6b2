//! The real `ringcast` binary, over real sockets.
//!
//! Each test starts a broker of its own on a free port. Those that send multicast or fill a disk
//! run in namespaces, and pass with a notice where the host cannot make those, unless
//! `RINGCAST_REQUIRE_NAMESPACES=1`.

mod administration;
mod async_client;
mod backlogs;
mod bad_input;
mod blocking_client;
mod bridges;
mod commands;
mod crashes;
mod disk_faults;
mod durables;
mod failover;
mod host;
mod http;
mod lagging;
mod last_values;
mod limits;
mod live_changes;
mod logins;
mod messages;
mod monitors;
mod multicast;
mod multicast_faults;
mod pairs;
mod perf_and_demo;
mod persistence;
mod postgres;
mod provider_support;
mod queue_limits;
mod queue_order;
mod queue_properties;
mod queue_redelivery;
mod queue_requests;
mod queue_ways;
mod queues;
mod receive_command;
mod resuming;
mod rights;
mod routes;
mod send_command;
mod service;
mod stalled;
mod stomp;
mod support;
mod tls;
mod topic_limits;
mod topic_messages;
mod topics;
mod transactions;
mod transports;

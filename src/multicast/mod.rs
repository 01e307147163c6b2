//! Reliable multicast.

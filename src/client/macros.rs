//! What the public types of both clients have word for word.

/// Defines the setters on a type whose `calls::Producer` is at `self.$path`.
macro_rules! send_setters {
    ($($path:tt).+) => {
        /// Sets JMSPriority for the messages that follow, from 0 to 9. A queue delivers the higher
        /// first. The default is 4.
        pub fn set_priority(&mut self, priority: u8) -> $crate::Result<()> {
            self.$($path).+.set_priority(priority)
        }

        /// Sets how long after it is sent each following message expires. Zero, the default, is
        /// never. A destination's `expiration` overrides it.
        pub fn set_time_to_live(&mut self, time_to_live: std::time::Duration) {
            self.$($path).+.change_terms(|terms| terms.time_to_live = time_to_live);
        }

        /// Sets how long after it is sent each following message may first be delivered. The
        /// default is zero.
        pub fn set_delivery_delay(&mut self, delay: std::time::Duration) {
            self.$($path).+.change_terms(|terms| terms.delivery_delay = delay);
        }
    };
}

/// Implements `Debug` without the insides, which hold whole buffers and the session's secret token.
macro_rules! opaque_debug {
    ($($name:ident),+) => {$(
        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )+};
}

pub(super) use {opaque_debug, send_setters};

//! Reads an encoded message's properties in place, for selectors and for the broker.
//!
//! Those whose names start with `JMS_` are the provider's, and have a header of their own. The
//! broker acts on them, and so never has to look through an application's.

use super::envelope::Envelope;
use super::header::{self, Header};
use super::value::{Entries, RawValue};

pub const COMPRESS: &str = "JMS_TIBCO_COMPRESS";
pub const DISABLE_SENDER: &str = "JMS_TIBCO_DISABLE_SENDER";
pub const IMPORTED: &str = "JMS_TIBCO_IMPORTED";
pub const MSG_EXT: &str = "JMS_TIBCO_MSG_EXT";
pub const MSG_TRACE: &str = "JMS_TIBCO_MSG_TRACE";
pub const PRESERVE_UNDELIVERED: &str = "JMS_TIBCO_PRESERVE_UNDELIVERED";
pub const SENDER: &str = "JMS_TIBCO_SENDER";
/// On a message in `$sys.undelivered`: the name of the destination that it was sent to.
pub const ORIGIN: &str = "JMS_RINGCAST_ORIGIN";
/// With [`ORIGIN`]: `queue` or `topic`.
pub const ORIGIN_KIND: &str = "JMS_RINGCAST_ORIGIN_KIND";
/// With [`ORIGIN`]: `expired` or `max_redelivery`.
pub const REASON: &str = "JMS_RINGCAST_REASON";
/// With [`IMPORTED`]: the names of the transports that it has crossed, with commas between them.
pub const TRANSPORTS: &str = "JMS_RINGCAST_TRANSPORTS";

/// Only the broker sets these, and it removes them from what producers send.
pub const BROKERS_OWN: [&str; 6] = [SENDER, IMPORTED, TRANSPORTS, ORIGIN, ORIGIN_KIND, REASON];

/// The header that holds the property called `name`.
#[inline]
pub fn header_of(name: &str) -> Header {
    if name.starts_with("JMS_") { Header::ProviderProperties } else { Header::Properties }
}

impl<'a> Envelope<'a> {
    #[inline]
    pub fn header(&self, header: Header) -> Option<&'a [u8]> {
        header::find(self.headers, header)
    }

    /// The properties in one of the two headers that hold any, up to the first malformed one.
    #[inline]
    pub fn entries(&self, header: Header) -> Entries<'a> {
        Entries::new(self.header(header).unwrap_or_default())
    }

    /// The first property called `name`.
    #[inline]
    pub fn property(&self, name: &str) -> Option<RawValue<'a>> {
        let mut entries = self.entries(header_of(name));
        entries.find(|&(other, _)| other == name.as_bytes()).map(|(_, value)| value)
    }

    /// Whether the property called `name` is there and true.
    pub fn has_flag(&self, name: &str) -> bool {
        self.property(name).is_some_and(RawValue::is_true)
    }
}

//! channels.conf.

use std::net::Ipv4Addr;
use std::time::Duration;

use ringcast::config::ChannelConfig;

use crate::support::{CHANNELS, clean, refused};

#[test]
fn every_key_of_a_channel_takes_effect() {
    let channels = "[ full ]\n address=239.1.1.1:7000\n interface=lo\n ttl=0\n priority=-5\n\
                    maxrate=10MB\n maxtime=2\n maxbytes=1MB\n payload=8940\n\
                    [bare]\n address=239.1.1.1:7001\n maxrate=0\n interface=";
    let full = ChannelConfig {
        name: "full".into(),
        group: "239.1.1.1:7000".parse().unwrap(),
        interface: Ipv4Addr::LOCALHOST,
        ttl: 0,
        priority: -5,
        max_rate: Some(10 << 20),
        history_time: Duration::from_secs(2),
        history_bytes: 1 << 20,
        payload_bytes: 8940,
    };
    let bare = ChannelConfig::new("bare", "239.1.1.1:7001".parse().unwrap());
    assert_eq!(clean(&[(CHANNELS, channels)]).channels, [full, bare]);
}

#[test]
fn a_bad_channel_is_named_with_its_remedy() {
    for (text, line, cause) in [
        ("[b]", 3, "has no address"),
        ("[b", 3, "write `[name]`"),
        ("[a]\naddress=239.1.1.2:7000", 3, "line 1 already defines"),
        ("[b]\naddress=239.1.1.1:7000", 4, "`a` already uses"),
        ("[b]\naddress=192.0.2.1:7000", 4, "not a multicast group"),
        ("[b]\naddress=239.1.1.2", 4, "group and a port"),
        ("[b]\naddress=239.1.1.2:0", 4, "fixed port"),
        ("ttl=256", 3, "from 0 to 255"),
        ("priority=6", 3, "from -5 to 5"),
        ("payload=255", 3, "at least 256"),
        ("payload=8941", 3, "at most 8940 bytes"),
        ("interface=no-such", 3, "lo (127.0.0.1)"),
    ] {
        refused(CHANNELS, &format!("[a]\naddress=239.1.1.1:7000\n{text}"), line, cause);
    }
    refused(CHANNELS, "ttl=1", 1, "in no section");
}

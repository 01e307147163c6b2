//! channels.conf: one section for each multicast channel.

use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::Duration;

use super::address::parse_interface;
use super::diagnostic::{Report, quote};
use super::settings::ChannelConfig;
use super::source::Line;
use super::syntax::{self, Section};
use super::table::Table;
use super::units::{GB, KB, parse_size};
use super::value::{self, DAY, Fault};
use crate::multicast::PAYLOAD_BYTES;

const MAX_CHANNELS: usize = 256;
const MAX_NAME_BYTES: usize = 127;
const FIRST_UNPRIVILEGED_PORT: u16 = 1024;
/// Stands in for an address that was reported, so that topics can still name the channel.
const NO_GROUP: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::UNSPECIFIED, 0);

pub(super) fn read(lines: &[Line<'_>], report: &mut Report) -> Vec<ChannelConfig> {
    let sections = syntax::sections(lines, report);
    if let Some(excess) = sections.get(MAX_CHANNELS) {
        let message = format!("there are more than {MAX_CHANNELS} channels; let topics share them");
        report.error(excess.line(), message);
    }
    let mut channels = Vec::new();
    for section in sections.iter().take(MAX_CHANNELS) {
        let name = quote(section.name);
        if section.name.len() > MAX_NAME_BYTES {
            report.error(
                section.line(),
                format!("{name} is over {MAX_NAME_BYTES} bytes long; shorten it"),
            );
        } else if let Some(first) =
            sections[..channels.len()].iter().find(|s| s.name == section.name)
        {
            let message = format!(
                "line {} already defines channel {name}; rename or remove one",
                first.line()
            );
            report.error(section.line(), message);
        }
        let channel = channel(section, &channels, report);
        channels.push(channel);
    }
    channels
}

fn channel(section: &Section<'_>, earlier: &[ChannelConfig], report: &mut Report) -> ChannelConfig {
    let mut table = Table::new(section.body, report);
    let default = ChannelConfig::new(section.name, address(section, earlier, &mut table));
    let payloads = *PAYLOAD_BYTES.start() as u64..=*PAYLOAD_BYTES.end() as u64;
    let channel = ChannelConfig {
        interface: table
            .get("interface", |text| Ok(parse_interface(text)?))
            .unwrap_or(default.interface),
        ttl: table.get("ttl", |text| value::integer(text, 0..=u8::MAX)).unwrap_or(default.ttl),
        priority: table
            .get("priority", |text| value::integer(text, -5..=5))
            .unwrap_or(default.priority),
        max_rate: table.get("maxrate", |text| Ok(parse_size(text)?)).filter(|&rate| rate > 0),
        history_time: table
            .get("maxtime", |text| value::duration(text, Duration::from_millis(10)..=DAY))
            .unwrap_or(default.history_time),
        history_bytes: table
            .get("maxbytes", |text| value::size(text, 64 * KB..=64 * GB))
            .map_or(default.history_bytes, |bytes| bytes as usize),
        payload_bytes: table
            .get("payload", |text| value::size(text, payloads.clone()))
            .map_or(default.payload_bytes, |bytes| bytes as usize),
        ..default
    };
    table.finish(&[]);
    channel
}

fn address(
    section: &Section<'_>,
    earlier: &[ChannelConfig],
    table: &mut Table<'_>,
) -> SocketAddrV4 {
    let line = table.line_of("address");
    if line.is_none() {
        let remedy = "add a line such as `address = 239.255.0.1:7223`";
        table.report.error(
            section.line(),
            format!("channel {} has no address; {remedy}", quote(section.name)),
        );
    }
    let Some(group) = table.get("address", group) else { return NO_GROUP };
    if let Some(other) = earlier.iter().find(|other| other.group == group) {
        let other = quote(&other.name);
        table.report.error(
            line,
            format!("channel {other} already uses {group}; change the group or the port"),
        );
    } else if group.port() < FIRST_UNPRIVILEGED_PORT {
        let message = format!(
            "most hosts let only root receive on port {}; use {FIRST_UNPRIVILEGED_PORT} or above",
            group.port()
        );
        table.report.warn(line, message);
    }
    group
}

fn group(text: &str) -> Result<SocketAddrV4, Fault> {
    match text.parse::<SocketAddrV4>() {
        Err(_) => Err("write an IPv4 group and a port, such as 239.255.0.1:7223".into()),
        Ok(group) if !group.ip().is_multicast() => {
            Err("not a multicast group; take one from 239.0.0.0/8, which is for private use".into())
        }
        Ok(group) if group.port() == 0 => {
            Err("receivers need a fixed port; write one other than 0".into())
        }
        Ok(group) => Ok(group),
    }
}

//! Lets long messages into a channel's stream a few parts at a time. Copying 512 MB at once would
//! hold up the whole core. What is published meanwhile waits here, to keep its place.

use std::collections::VecDeque;

use bytes::Bytes;

use crate::broker::model::content::Content;
use crate::multicast::{Sender, TopicHandle};
use crate::wire::record::MAX_WHOLE_BYTES;

/// No part is let in while the stream has this much unsent, which also bounds a turn's copying.
const UNSENT_BYTES: usize = 256 * 1024;

#[derive(Debug, Default)]
pub struct Intake {
    waiting: VecDeque<(TopicHandle, Option<Bytes>)>,
    /// How much of the first message is in the stream.
    offset: usize,
    bytes: usize,
}

impl Intake {
    #[inline(always)]
    pub fn publish(&mut self, topic: &mut TopicHandle, content: Content<'_>, sender: &mut Sender) {
        match content {
            Content::Short(bytes) if self.waiting.is_empty() => sender.publish(topic, bytes),
            _ => self.hold(topic, content, sender),
        }
    }

    #[cold]
    fn hold(&mut self, topic: &mut TopicHandle, content: Content<'_>, sender: &mut Sender) {
        sender.name(topic);
        self.bytes += content.bytes().len();
        self.waiting.push_back((*topic, Some(content.to_shared())));
    }

    pub fn close_topic(&mut self, topic: TopicHandle, sender: &mut Sender) {
        if self.waiting.is_empty() {
            sender.close_topic(topic)
        } else {
            self.waiting.push_back((topic, None))
        }
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn messages(&self) -> u64 {
        self.waiting.iter().filter(|(_, message)| message.is_some()).count() as u64
    }

    pub fn can_advance(&self, sender: &Sender) -> bool {
        let is_long = |message: &Bytes| message.len() > MAX_WHOLE_BYTES;
        self.waiting.front().is_some_and(|(_, message)| {
            !message.as_ref().is_some_and(is_long) || sender.backlog_bytes() < UNSENT_BYTES
        })
    }

    pub fn advance(&mut self, sender: &mut Sender) {
        while self.can_advance(sender)
            && let Some((topic, message)) = self.waiting.front()
        {
            if let Some(message) = message {
                let end = sender.publish_from(*topic, message, self.offset);
                self.bytes -= end - std::mem::replace(&mut self.offset, end);
                if end < message.len() {
                    continue;
                }
            } else {
                sender.close_topic(*topic);
            }
            self.waiting.pop_front();
            self.offset = 0;
        }
    }
}

//! Bounds the memory that the messages of all a link's kept streams take: those that are unfinished,
//! and those that wait to be committed. While they take much, one stream at a time gets the credit
//! to finish a long message.

use foldhash::HashSet;

use super::frames::QUEUES_WINDOW_BYTES;
use crate::wire::Refusal;
use crate::wire::refusals::over_limit;

/// Past this, streams take turns.
const SHARED_BYTES: usize = 64 << 20;
/// Besides one message. Each stream starts with credit, so turns alone are no bound.
const MAX_UNFINISHED_BYTES: usize = 256 << 20;
/// While more than this waits, no stream gets a new turn.
const AMPLE_WAITING_BYTES: usize = 192 << 20;
/// Besides one message. It leaves a peer room to finish what it has begun, and to use all the credit
/// that `sending` shares out, in bytes and again in the messages' overhead.
const MAX_WAITING_BYTES: usize = AMPLE_WAITING_BYTES + SHARED_BYTES + 2 * QUEUES_WINDOW_BYTES;

#[derive(Debug, Default)]
pub struct Turns {
    unfinished_bytes: usize,
    waiting_bytes: usize,
    /// The stream whose turn it is.
    finisher: Option<u32>,
    /// Those that want credit, oldest first, and the same as a set.
    line: Vec<u32>,
    in_line: HashSet<u32>,
}

/// One stream's chance of credit.
#[derive(Debug)]
pub struct Turn<'a> {
    stream: u32,
    is_crowded: bool,
    is_full: bool,
    finisher: &'a mut Option<u32>,
}

impl Turn<'_> {
    /// Whether the stream may have more. Only one that `can_finish` may make the others wait.
    pub fn take(self, can_finish: bool) -> bool {
        if self.is_crowded && !self.is_full && can_finish {
            self.finisher.get_or_insert(self.stream);
        }
        !self.is_crowded || *self.finisher == Some(self.stream)
    }
}

impl Turns {
    /// A stream's unfinished message has gone from `before` bytes to `now`.
    pub fn count(
        &mut self,
        stream: u32,
        before: usize,
        now: usize,
        longest: usize,
    ) -> Result<(), Refusal> {
        self.unfinished_bytes = self.unfinished_bytes - before + now;
        self.finisher.take_if(|it| *it == stream && now == 0);
        if self.unfinished_bytes > MAX_UNFINISHED_BYTES + longest {
            let megabytes = self.unfinished_bytes >> 20;
            return Err(over_limit(format_args!(
                "the peer has sent {megabytes} MB of messages that it has not finished"
            )));
        }
        Ok(())
    }

    /// More messages wait to be committed.
    pub fn add_waiting(&mut self, bytes: usize, longest: usize) -> Result<(), Refusal> {
        self.waiting_bytes += bytes;
        if self.waiting_bytes > MAX_WAITING_BYTES + longest {
            let megabytes = self.waiting_bytes >> 20;
            return Err(over_limit(format_args!(
                "the peer has sent {megabytes} MB of messages that cannot come in yet"
            )));
        }
        Ok(())
    }

    pub fn remove_waiting(&mut self, bytes: usize) {
        self.waiting_bytes -= bytes;
    }

    pub fn ask(&mut self, stream: u32) {
        if self.in_line.insert(stream) {
            self.line.push(stream);
        }
    }

    /// A stream has ended with `bytes` unfinished.
    pub fn leave(&mut self, stream: u32, bytes: usize) {
        self.unfinished_bytes -= bytes;
        self.finisher.take_if(|it| *it == stream);
    }

    /// Offers a turn to each stream in line. Those for which `grant` returns false stay there.
    pub fn serve(&mut self, mut grant: impl FnMut(u32, Turn<'_>) -> bool) {
        let Self { unfinished_bytes, waiting_bytes, finisher, line, in_line } = self;
        let is_full = *waiting_bytes > AMPLE_WAITING_BYTES;
        let is_crowded = is_full || *unfinished_bytes > SHARED_BYTES;
        line.retain(|&stream| {
            !(grant(stream, Turn { stream, is_crowded, is_full, finisher })
                && in_line.remove(&stream))
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MB: usize = 1 << 20;

    /// Stream 1 is never able to finish.
    fn served(turns: &mut Turns, asking: &[u32]) -> Vec<u32> {
        asking.iter().for_each(|&stream| turns.ask(stream));
        let mut served = Vec::new();
        turns.serve(|stream, turn| turn.take(stream != 1).then(|| served.push(stream)).is_some());
        served
    }

    #[test]
    fn streams_take_turns_while_much_is_unfinished_and_too_much_is_refused() {
        let mut turns = Turns::default();
        turns.count(1, 0, 64 * MB, 100 * MB).unwrap();
        assert_eq!(served(&mut turns, &[1, 2, 3]), [1, 2, 3]);
        turns.count(2, 0, MB, 100 * MB).unwrap();
        turns.count(3, 0, MB, 100 * MB).unwrap();
        assert_eq!(served(&mut turns, &[1, 2, 3]), [2]);
        assert_eq!(served(&mut turns, &[2]), [2]);
        turns.count(2, MB, 0, 100 * MB).unwrap();
        assert_eq!(served(&mut turns, &[2]), [3]);
        turns.leave(3, MB);
        assert_eq!(served(&mut turns, &[]), [1, 2]);
        turns.count(4, 0, 292 * MB, 100 * MB).unwrap();
        assert!(turns.count(5, 0, 1, 100 * MB).is_err());
    }

    #[test]
    fn no_long_message_gets_a_turn_while_much_waits() {
        let mut turns = Turns::default();
        turns.add_waiting(193 * MB, MB).unwrap();
        assert!(served(&mut turns, &[2, 3]).is_empty());
        turns.remove_waiting(MB);
        assert_eq!(served(&mut turns, &[]), [2, 3]);
    }
}

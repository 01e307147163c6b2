//! The frames other than deliveries that wait for a client's socket.

use crate::broker::model::denial::Denial;
use crate::wire::BrokerFrame;
use crate::wire::codec::Put;

/// Far more than a window of messages can draw, so only a client that does not read gets here.
const MAX_BYTES: usize = 16 << 20;
const KEPT_BYTES: usize = 1024;

#[derive(Debug, Default)]
pub struct Replies {
    frames: Vec<u8>,
    /// The newest reply, while the next refusal could still join it.
    run: Option<RefusedRun>,
    has_overflowed: bool,
}

#[derive(Debug, Clone, Copy)]
struct RefusedRun {
    producer: u32,
    sequence: u64,
    count: u32,
    denial: Denial,
}

impl Replies {
    pub fn is_empty(&self) -> bool {
        self.frames.is_empty() && self.run.is_none()
    }

    pub fn push(&mut self, frame: BrokerFrame<'_>) {
        self.end_run();
        frame.write(&mut self.frames);
        self.has_overflowed |= self.frames.len() > MAX_BYTES;
    }

    pub fn refuse(&mut self, producer: u32, sequence: u64, denial: Denial) {
        match &mut self.run {
            Some(run)
                if (run.producer, run.sequence + u64::from(run.count), run.denial)
                    == (producer, sequence, denial) =>
            {
                run.count += 1;
            }
            _ => {
                self.end_run();
                self.run = Some(RefusedRun { producer, sequence, count: 1, denial });
            }
        }
    }

    fn end_run(&mut self) {
        if let Some(RefusedRun { producer, sequence, count, denial }) = self.run.take() {
            self.push(BrokerFrame::Refuse { producer, sequence, count, refusal: denial.into() });
        }
    }

    /// Whether the limit has been passed since the last call.
    pub fn take_overflow(&mut self) -> bool {
        std::mem::take(&mut self.has_overflowed)
    }

    pub fn move_to(&mut self, out: &mut Vec<u8>) {
        self.end_run();
        out.put(&self.frames);
        self.frames.clear();
        self.frames.shrink_to(KEPT_BYTES);
    }
}

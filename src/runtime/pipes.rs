//! Connections within the process. A side thread and a core hand each other whole buffers, with no
//! socket between them. The thread calls the core by an errand, and the core wakes the thread's task.
//!
//! Each side takes the lock once for a buffer, and a core with no pipe does nothing for them.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Waker};
use std::{io, mem};

use slotmap::SecondaryMap;

use super::Remote;
use crate::broker::ClientKey;
use crate::session::{Flow, Sessions};

/// A lane takes another buffer while it holds less than this. So short writes gather, and long ones
/// wait for it to be empty, when they need no copy.
const GATHERED_BYTES: usize = 64 * 1024;
/// Less than this is copied, so that a quiet connection is not handed a busy one's large buffer.
const SWAPPED_BYTES: usize = 4096;

#[derive(Debug, Default)]
struct Shared(Mutex<Lanes>);

#[derive(Debug, Default)]
struct Lanes {
    to_core: Lane,
    from_core: Lane,
    /// Nothing follows what is in `from_core`.
    is_finished: bool,
    /// The core has forgotten the connection.
    is_dropped: bool,
    waker: Option<Waker>,
}

/// The bytes on their way in one direction.
#[derive(Debug, Default)]
struct Lane {
    bytes: Vec<u8>,
    /// Whether its writer waits for room.
    is_awaited: bool,
}

impl Lane {
    /// If there is none, the reader will say when there is.
    fn ask_for_room(&mut self) -> bool {
        self.is_awaited = self.bytes.len() >= GATHERED_BYTES;
        !self.is_awaited
    }

    /// Takes all of `from` or none, and returns which.
    fn put(&mut self, from: &mut Vec<u8>) -> bool {
        self.ask_for_room().then(|| transfer(from, &mut self.bytes)).is_some()
    }

    /// Returns whether the writer is to be told of the room.
    fn take(&mut self, to: &mut Vec<u8>) -> bool {
        transfer(&mut self.bytes, to);
        mem::take(&mut self.is_awaited)
    }
}

fn transfer(from: &mut Vec<u8>, to: &mut Vec<u8>) {
    if to.is_empty() && from.len() >= SWAPPED_BYTES { mem::swap(from, to) } else { to.append(from) }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Lanes> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Wakes the thread's task if `change` returns true, and returns the same.
    fn change(&self, change: impl FnOnce(&mut Lanes) -> bool) -> bool {
        let mut lanes = self.lock();
        let is_news = change(&mut lanes);
        let waker = lanes.waker.take_if(|_| is_news);
        drop(lanes);
        waker.into_iter().for_each(Waker::wake);
        is_news
    }
}

/// A side thread's end of a connection. Dropping it hangs up.
#[derive(Debug)]
pub struct Pipe {
    shared: Arc<Shared>,
    remote: Remote,
    core: usize,
    key: ClientKey,
}

impl Pipe {
    /// Takes all of `bytes`, or none if there is no room. Returns whether it has taken any.
    pub fn send(&self, bytes: &mut Vec<u8>) -> bool {
        if bytes.is_empty() {
            return false;
        }
        let mut lanes = self.shared.lock();
        if lanes.is_dropped {
            // Reading finds the broker's reason.
            bytes.clear();
            return true;
        }
        let (was_empty, is_taken) = (lanes.to_core.bytes.is_empty(), lanes.to_core.put(bytes));
        drop(lanes);
        if was_empty {
            let key = self.key;
            self.remote.send(self.core, move |it| it.sockets.pipes.read(key, &mut it.sessions));
        }
        is_taken
    }

    /// Moves what has come to the end of `input`, and returns its length. `None` at the end.
    pub fn receive(&self, input: &mut Vec<u8>) -> Option<usize> {
        let mut lanes = self.shared.lock();
        let (length, is_finished) = (lanes.from_core.bytes.len(), lanes.is_finished);
        let is_awaited = lanes.from_core.take(input);
        drop(lanes);
        if is_awaited {
            let key = self.key;
            self.remote.tell(self.core, move |sessions| sessions.flush(key));
        }
        (length > 0 || !is_finished).then_some(length)
    }

    /// Whether there is input, if it `reads`, or room, if it `writes`. If not, the task will be woken.
    pub fn is_ready(&self, reads: bool, writes: bool, context: &mut Context<'_>) -> bool {
        let lanes = &mut *self.shared.lock();
        let is_ready = (reads && (!lanes.from_core.bytes.is_empty() || lanes.is_finished))
            || (writes && (lanes.to_core.ask_for_room() || lanes.is_dropped));
        lanes.waker = (!is_ready && (reads || writes)).then(|| context.waker().clone());
        is_ready
    }

    /// Whether the core has forgotten the connection, whatever is left to read.
    pub fn is_dropped(&self) -> bool {
        self.shared.lock().is_dropped
    }

    /// Gives back the memory that a burst has needed.
    pub fn trim(&self) {
        let Lanes { to_core, from_core, .. } = &mut *self.shared.lock();
        for lane in [to_core, from_core].into_iter().filter(|lane| lane.bytes.is_empty()) {
            lane.bytes.shrink_to(SWAPPED_BYTES);
        }
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        let key = self.key;
        self.remote.send(self.core, move |core| {
            core.sessions.hang_up(key, None);
            // Nobody will read its last frames, so it need not linger.
            core.sessions.hang_up(key, Some(io::ErrorKind::BrokenPipe.into()));
        });
    }
}

/// One core's ends of its pipes.
#[derive(Debug, Default)]
pub struct Pipes {
    ends: SecondaryMap<ClientKey, CoreEnd>,
    /// Empty between calls.
    spare: Vec<u8>,
}

#[derive(Debug)]
struct CoreEnd {
    shared: Arc<Shared>,
    /// Output for which the lane has had no room.
    unsent: Vec<u8>,
}

impl Pipes {
    /// Makes a pipe for the connection `key` of this, the `core` of `remote`.
    pub fn open(&mut self, key: ClientKey, remote: Remote, core: usize) -> Pipe {
        let shared = Arc::<Shared>::default();
        self.ends.insert(key, CoreEnd { shared: shared.clone(), unsent: Vec::new() });
        Pipe { shared, remote, core, key }
    }

    fn read(&mut self, key: ClientKey, sessions: &mut Sessions) {
        let Some(end) = self.ends.get(key) else { return };
        end.shared.change(|lanes| lanes.to_core.take(&mut self.spare));
        sessions.receive(key, &self.spare);
        self.spare.clear();
    }

    /// Passes on the connection's output while there is room, if it has a pipe.
    pub fn write(&mut self, key: ClientKey, sessions: &mut Sessions) {
        let Some(CoreEnd { shared, unsent }) = self.ends.get_mut(key) else { return };
        let output = &mut self.spare;
        if !unsent.is_empty() {
            *output = mem::take(unsent);
        }
        loop {
            if output.is_empty() && sessions.write_output(key, output) == Flow::Finished {
                shared.change(|lanes| !mem::replace(&mut lanes.is_finished, true));
            }
            if output.is_empty() {
                return;
            } else if !shared.change(|lanes| lanes.from_core.put(output)) {
                return *unsent = mem::take(output);
            }
        }
    }

    pub fn close(&mut self, key: ClientKey) {
        self.ends.remove(key);
    }
}

impl Drop for CoreEnd {
    fn drop(&mut self) {
        self.shared.change(|lanes| {
            (lanes.is_finished, lanes.is_dropped) = (true, true);
            true
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_writes_gather_in_a_lane_and_a_full_one_has_its_reader_tell_the_writer() {
        let (mut lane, mut read) = (Lane::default(), Vec::new());
        assert!(lane.put(&mut vec![1]) && lane.put(&mut vec![2]));
        assert!(!lane.take(&mut read));
        assert_eq!(mem::take(&mut read), [1, 2]);

        let (mut long, mut next) = (vec![3; GATHERED_BYTES], vec![4]);
        let place = long.as_ptr();
        assert!(lane.put(&mut long) && !lane.put(&mut next));
        assert!(lane.take(&mut read));
        assert_eq!((read.as_ptr(), next), (place, vec![4]), "the long write has not been copied");
    }
}

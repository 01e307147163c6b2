//! The way from a side thread to a core or to the storage thread: a closure that runs there
//! between two turns.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use super::mesh::Doorbell;
use crate::wire::Refusal;
use crate::wire::refusals::shutting_down;

pub type Errand<T> = Box<dyn FnOnce(&mut T) + Send>;
/// A sender waits for its answer, or for its buffer to be taken, so each task has only a few here.
pub type Errands<T> = mpsc::UnboundedReceiver<Errand<T>>;

#[derive(Debug)]
pub struct Runner<T> {
    errands: mpsc::UnboundedSender<Errand<T>>,
    doorbell: Arc<Doorbell>,
}

impl<T> Runner<T> {
    pub fn new(doorbell: Arc<Doorbell>) -> (Self, Errands<T>) {
        let (errands, receiver) = mpsc::unbounded_channel();
        (Self { errands, doorbell }, receiver)
    }

    /// If the thread has stopped, `errand` is dropped.
    pub fn send(&self, errand: impl FnOnce(&mut T) + Send + 'static) {
        if self.errands.send(Box::new(errand)).is_ok() {
            self.doorbell.ring();
        }
    }

    pub async fn run<R: Send + 'static>(
        &self,
        errand: impl FnOnce(&mut T) -> R + Send + 'static,
    ) -> Result<R, Refusal> {
        let (answer, answered) = oneshot::channel();
        self.send(move |station| drop(answer.send(errand(station))));
        answered.await.map_err(|_| shutting_down())
    }
}

//! A transaction: a producer whose messages wait at the broker, and the commit that releases them
//! together with its consumers' acknowledgements.

use super::{Consumer, Pending, Producer, Wait};
use crate::client::{Error, Result};
use crate::message::DeliveryMode;
use crate::wire::{ClientFrame, Consumed, Welcome};

/// So that a COMMIT fits a frame.
const MAX_CONSUMERS: usize = 10_000;

#[derive(Debug)]
pub struct Transaction<W: Wait> {
    wait: W,
    pub producer: Producer<W>,
    /// Whether a commit or a rollback was cancelled halfway, so that what is in hand is unclear.
    is_ending: bool,
}

impl<W: Wait> Transaction<W> {
    pub fn open(wait: W, welcome: &Welcome, mode: DeliveryMode) -> Result<Self> {
        Ok(Self {
            producer: Producer::open(wait.clone(), welcome, mode, super::Role::Transacted)?,
            wait,
            is_ending: false,
        })
    }

    fn check(&self, consumers: &[&mut Consumer<W>]) -> Result<()> {
        if consumers.len() > MAX_CONSUMERS {
            return Err(Error::Usage("a transaction may have 10,000 consumers"));
        }
        consumers.iter().try_for_each(|consumer| consumer.check_transacted(&self.wait))
    }

    pub async fn commit(&mut self, consumers: &mut [&mut Consumer<W>]) -> Result<()> {
        self.check(consumers)?;
        if std::mem::replace(&mut self.is_ending, true) {
            return Err(Error::Usage(
                "the last commit or rollback did not finish; roll back first",
            ));
        }
        // If this fails, no COMMIT has been sent, and the broker rolls back.
        self.producer.flush().await?;
        let mut consumed = Vec::new();
        consumers.iter().for_each(|consumer| consumer.note_consumed(&mut consumed));
        let (transaction, consumed) = (self.producer.number(), Consumed(&consumed));
        let commit = |request| ClientFrame::Commit { request, transaction, consumed };
        let request =
            self.wait.act(|link| link.engine.check_open().map(|()| link.engine.ask(commit)))?;
        let outcome = Pending { wait: &self.wait, request }.answer().await;
        self.is_ending = false;
        match outcome {
            Ok(_) => {
                consumers.iter_mut().for_each(|consumer| consumer.note_committed());
                Ok(())
            }
            Err(Error::Refused(refusal)) => {
                // If the connection has ended meanwhile, that has the same effect.
                consumers.iter_mut().for_each(|consumer| drop(consumer.recover()));
                Err(Error::RolledBack(refusal))
            }
            Err(error) => Err(Error::CommitUnknown(error.into())),
        }
    }

    pub async fn rollback(&mut self, consumers: &mut [&mut Consumer<W>]) -> Result<()> {
        self.check(consumers)?;
        self.is_ending = true;
        self.producer.flush().await?;
        self.is_ending = false;
        let transaction = self.producer.number();
        self.wait.act(|link| ClientFrame::RollBack { transaction }.write(&mut link.engine.out));
        consumers.iter_mut().try_for_each(|consumer| consumer.recover())
    }
}

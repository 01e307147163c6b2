//! A transaction: a producer whose messages wait at the broker, and the commit that releases them
//! together with its consumers' acknowledgements.

use super::{Consumer, Pending, Producer, Wait};
use crate::client::engine::Engine;
use crate::client::{Error, Result};
use crate::message::DeliveryMode;
use crate::wire::{Consumed, ErrorCode, Refusal, Welcome};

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
            return Err(Error::Usage("a transaction may have 10,000 consumers".into()));
        }
        consumers.iter().try_for_each(|consumer| consumer.check_transacted(&self.wait))
    }

    pub async fn commit(&mut self, consumers: &mut [&mut Consumer<W>]) -> Result<()> {
        self.check(consumers)?;
        if std::mem::replace(&mut self.is_ending, true) {
            return Err(Error::Usage(
                "the last commit or rollback did not finish; roll back first".into(),
            ));
        }
        // If this fails, no COMMIT has been sent, and the broker rolls back.
        self.producer.flush().await?;
        let transaction = self.producer.number();
        let sent = self.wait.wait_for(|link| {
            let sent = (!link.engine.is_suspended())
                .then(|| send_commit(&mut link.engine, transaction, consumers));
            link.flush();
            sent
        });
        let outcome = match sent.await {
            Ok(request) => Pending { wait: &self.wait, request }.answer().await,
            Err(doomed @ Error::Refused(_)) => Err(doomed),
            Err(error) => return Err(error),
        };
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
            Err(unknown @ Error::CommitUnknown(_)) => {
                consumers.iter_mut().for_each(|consumer| drop(consumer.recover()));
                Err(unknown)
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
        self.wait.act(|link| link.engine.producers.roll_back(transaction, &mut link.engine.out));
        consumers.iter_mut().try_for_each(|consumer| consumer.recover())
    }
}

/// Returns the request's number. A transaction that has lost anything with a broker is rolled back.
fn send_commit<W: Wait>(
    engine: &mut Engine,
    transaction: u32,
    consumers: &[&mut Consumer<W>],
) -> Result<u32> {
    engine.check_open()?;
    if engine.producers.is_doomed(transaction)
        || consumers.iter().any(|consumer| consumer.is_doomed(&engine.consumers))
    {
        engine.producers.roll_back(transaction, &mut engine.out);
        let reason = "the broker was lost during the transaction";
        return Err(Error::Refused(Refusal::new(ErrorCode::ROLLED_BACK, reason)));
    }
    let mut consumed = Vec::new();
    consumers.iter().for_each(|it| it.note_consumed(&engine.consumers, &mut consumed));
    Ok(engine.commit(transaction, Consumed(&consumed)))
}

//! `ringcast reply`

use std::io::{self, Write};

use clap::Args;

use super::arguments::Server;
use super::compose::{Body, Labels, Terms, apply_terms};
use super::notice;
use super::render::Format;
use super::source::{Intake, Source};
use crate::message::RawMessage;
use crate::message::header::Header;
use crate::{Acknowledge, Connection, Delivery, Error, Message, Producer};

#[derive(Debug, Args)]
#[command(after_help = "With neither BODY nor --file, each request is echoed.")]
pub struct Reply {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    body: Body,
    /// Print each request as an object, with its headers and properties
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    terms: Terms,
    #[command(flatten)]
    labels: Labels,
    #[command(flatten)]
    server: Server,
}

impl Reply {
    pub fn run(self) -> anyhow::Result<()> {
        let answer = self.body.read()?;
        let mut subscription = self.source.subscription(false)?;
        if self.source.is_queue() {
            subscription = subscription.acknowledge(Acknowledge::Client);
        }
        let connection = Connection::connect(self.server.options()?)?;
        let mut producer = connection.producer(self.terms.mode.into())?;
        apply_terms!(self.terms, producer)?;
        let mut intake = Intake::open(&connection, subscription, &self.source)?;
        let mut taken = None;
        while intake.next_batch(1, |request| taken = Some(request.into_owned()))? {
            if let Some(request) = taken.take() {
                let mut out = io::stdout().lock();
                Format::printed(self.json).write(&request, &mut out).and_then(|()| out.flush())?;
                self.answer(&request, answer.as_ref().unwrap_or(&request), &mut producer)?;
            }
            intake.acknowledge()?;
        }
        producer.sync().or_else(excuse_refusal)?;
        intake.close(self.source.is_queue())
    }

    fn answer(
        &self,
        request: &Delivery<'_>,
        answer: &Message<'_>,
        producer: &mut Producer,
    ) -> anyhow::Result<()> {
        let Some(destination) = request.reply_to() else {
            notice("not answered: a request has no JMSReplyTo");
            return Ok(());
        };
        // An echo that kept JMSReplyTo could be answered in its turn.
        let mut reply = answer.borrowed().without_header(Header::ReplyTo);
        let message_id = request.id().map(|id| id.to_string());
        if let Some(id) = request.correlation_id().or(message_id.as_deref()) {
            reply = reply.with_correlation_id(id);
        }
        let sent = producer.send(&destination, &self.labels.apply(reply)?);
        Ok(sent.map(drop).or_else(excuse_refusal)?)
    }
}

/// A requester that has given up takes its reply queue with it, and the others still want answers.
fn excuse_refusal(error: Error) -> crate::Result<()> {
    match error {
        Error::SendRefused { refusal, .. } | Error::Refused(refusal) => {
            notice(format_args!("not answered: {refusal}"));
            Ok(())
        }
        error => Err(error),
    }
}

//! The broker's log: its format, and the thread that writes it to stderr or to a rotating file.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Context;
use clap::{Args, ValueEnum};
use rolling_file::{BasicRollingFileAppender, RollingConditionBasic};
use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::{is_unprintable, notice};
use crate::config::Config;

/// Lines that may wait to be written. Past that they are dropped, so that no core ever waits.
const WAITING_LINES: usize = 8192;

#[derive(Debug, Clone, Copy, Args)]
pub struct LogFlags {
    /// The least severe lines to log: error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
    /// The form of the log's lines
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: Format,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Text,
    Json,
}

/// Dropping this writes the lines that still wait.
#[derive(Debug)]
pub struct Log {
    _thread: WorkerGuard,
    must_reopen: Arc<AtomicBool>,
    is_text_on_stderr: bool,
}

impl Log {
    pub fn start(flags: LogFlags, config: &Config) -> anyhow::Result<Self> {
        let must_reopen = Arc::<AtomicBool>::default();
        let builder =
            NonBlockingBuilder::default().buffered_lines_limit(WAITING_LINES).thread_name("log");
        let (writer, thread) = match &config.logfile {
            None => builder.finish(Lines(io::stderr())),
            Some(path) => {
                let rotation = Rotation {
                    path: path.clone(),
                    max_bytes: config.logfile_max_size,
                    max_count: config.logfile_max_count,
                };
                let file = rotation
                    .open()
                    .with_context(|| format!("cannot open the logfile {}", path.display()))?;
                let must_reopen = must_reopen.clone();
                builder.finish(Lines(LogFile { rotation, file, must_reopen, is_failing: false }))
            }
        };
        let lines = tracing_subscriber::fmt()
            .with_max_level(flags.log_level)
            .with_target(false)
            .with_writer(writer);
        // NATS's client logs every retry, and a transport tells of each problem once.
        let sources = Targets::new()
            .with_default(flags.log_level)
            .with_target("async_nats", LevelFilter::OFF);
        match flags.log_format {
            Format::Text => lines.finish().with(sources).init(),
            Format::Json => lines.json().flatten_event(true).finish().with(sources).init(),
        }
        let is_text_on_stderr = flags.log_format == Format::Text && config.logfile.is_none();
        Ok(Self { _thread: thread, must_reopen, is_text_on_stderr })
    }

    /// Something to call, from any thread, to have the file opened anew before the next line.
    pub fn reopener(&self) -> impl Fn() + Send + use<> {
        let must_reopen = self.must_reopen.clone();
        move || must_reopen.store(true, Ordering::Release)
    }

    /// Logs the error that ends the broker, unless the command's last line would repeat it.
    pub fn note_fatal(&self, error: &anyhow::Error) {
        if !self.is_text_on_stderr {
            tracing::error!("{error:#}");
        }
    }
}

/// Keeps each event to one line, whatever text it carries. Each write is one whole event.
struct Lines<W>(W);

impl<W: Write> Write for Lines<W> {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let line = one_line(&String::from_utf8_lossy(event));
        self.0.write_all(line.as_bytes()).map(|()| event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Escapes what is unprintable, as JSON does.
fn one_line(event: &str) -> String {
    let mut line = String::with_capacity(event.len());
    for character in event.strip_suffix('\n').unwrap_or(event).chars() {
        if character == '\n' {
            line.push_str("\\n");
        } else if is_unprintable(character) {
            let _ = write!(line, "\\u{:04x}", u32::from(character));
        } else {
            line.push(character);
        }
    }
    line + "\n"
}

struct Rotation {
    path: PathBuf,
    max_bytes: Option<u64>,
    max_count: usize,
}

impl Rotation {
    fn open(&self) -> io::Result<BasicRollingFileAppender> {
        let condition = RollingConditionBasic::new().max_size(self.max_bytes.unwrap_or(u64::MAX));
        // The count includes the file in use, and the crate's does not.
        BasicRollingFileAppender::new(&self.path, condition, self.max_count.saturating_sub(1))
    }
}

struct LogFile {
    rotation: Rotation,
    file: BasicRollingFileAppender,
    must_reopen: Arc<AtomicBool>,
    is_failing: bool,
}

impl LogFile {
    /// Tells stderr of the first failure since the log last worked.
    fn watch<T>(&mut self, outcome: io::Result<T>) -> io::Result<T> {
        outcome.inspect_err(|error| {
            if !std::mem::replace(&mut self.is_failing, true) {
                let path = self.rotation.path.display();
                notice(format_args!("cannot write the logfile {path}: {error}"));
            }
        })
    }
}

impl Write for LogFile {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.must_reopen.swap(false, Ordering::Acquire) {
            // If there can be no new file, the old one goes on.
            let opened = self.file.flush().and_then(|()| self.rotation.open());
            let _ = self.watch(opened).map(|file| self.file = file);
        }
        let written = self.file.write(line);
        self.watch(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        let flushed = self.file.flush();
        self.is_failing &= flushed.is_err();
        self.watch(flushed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_end_a_line_or_drive_a_terminal() {
        assert_eq!(
            one_line("a\nb\r\u{1b}[2J\u{9b}\u{2028}\u{202e}é\n"),
            "a\\nb\\u000d\\u001b[2J\\u009b\\u2028\\u202eé\n"
        );
    }
}

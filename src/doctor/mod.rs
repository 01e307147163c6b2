//! What on this host limits the broker, each with its remedy.
//!
//! `probe` and `socket` gather facts, changing nothing and sending no packet. `host` and `network`
//! judge them, and touch nothing.

mod facts;
mod host;
mod network;
mod probe;
mod socket;

use std::{fmt, io};

use serde::Serialize;

use self::facts::Facts;

/// Examines this host, as this process sees it. `uring` is the outcome of setting up a ring in
/// the way that the broker does.
pub fn examine(uring: io::Result<()>) -> Vec<Finding> {
    judge(&probe::gather(uring))
}

fn judge(facts: &Facts) -> Vec<Finding> {
    let mut findings = host::judge(facts);
    findings.extend(network::judge(facts));
    findings
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    /// The broker runs, but slower or within tighter limits than it could.
    Warning,
}

/// The outcome of one check.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub status: Status,
    pub subject: String,
    pub detail: String,
    /// Every warning has one.
    pub remedy: Option<String>,
}

impl Finding {
    fn ok(subject: &str, detail: impl Into<String>) -> Self {
        Self { status: Status::Ok, subject: subject.into(), detail: detail.into(), remedy: None }
    }

    fn warning(subject: &str, detail: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { status: Status::Warning, remedy: Some(remedy.into()), ..Self::ok(subject, detail) }
    }
}

/// Displays findings as a table, and then a count of the warnings with no final newline.
#[derive(Debug, Clone, Copy)]
pub struct Report<'a>(pub &'a [Finding]);

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.0.iter().map(|finding| finding.subject.chars().count()).max().unwrap_or(0);
        for Finding { status, subject, detail, remedy } in self.0 {
            let status = match status {
                Status::Ok => "ok",
                Status::Warning => "warning",
            };
            writeln!(f, "{status:7}  {subject:width$}  {detail}")?;
            if let Some(remedy) = remedy {
                writeln!(f, "{:7}  {:width$}  remedy: {remedy}", "", "")?;
            }
        }
        match self.0.iter().filter(|finding| finding.status == Status::Warning).count() {
            0 => write!(f, "\nNo warnings."),
            1 => write!(f, "\n1 warning."),
            count => write!(f, "\n{count} warnings."),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Asserts that `change` to a well-tuned host draws one warning, on `subject`, that says
    /// `text` in its detail or remedy.
    #[track_caller]
    pub fn assert_warns(change: impl FnOnce(&mut Facts), subject: &str, text: &str) {
        let [warning] = &warnings_after(change)[..] else { panic!("not one warning for {text}") };
        assert_eq!(warning.subject, subject);
        let said = format!("{} {}", warning.detail, warning.remedy.as_ref().unwrap());
        assert!(said.contains(text), "{said}");
    }

    pub fn warnings_after(change: impl FnOnce(&mut Facts)) -> Vec<Finding> {
        let mut facts = Facts::well_tuned();
        change(&mut facts);
        judge(&facts).into_iter().filter(|finding| finding.status == Status::Warning).collect()
    }

    #[test]
    fn a_well_tuned_host_draws_no_warning() {
        assert_eq!(warnings_after(|_| {}), []);
    }

    #[test]
    fn the_report_lines_up_and_counts_its_warnings() {
        let findings = [Finding::ok("a", "fine"), Finding::warning("long", "low", "raise it")];
        assert_eq!(
            Report(&findings).to_string(),
            "ok       a     fine\nwarning  long  low\n               remedy: raise it\n\n1 warning."
        );
        assert_eq!(
            serde_json::to_string(&findings[0]).unwrap(),
            r#"{"status":"ok","subject":"a","detail":"fine","remedy":null}"#
        );
    }

    #[test]
    fn examining_this_host_finds_its_loopback_interface() {
        let findings = examine(Ok(()));
        let loopback = findings.iter().find(|finding| finding.subject == "interface lo").unwrap();
        assert!(loopback.detail.contains("127.0.0.1"), "{loopback:?}");
    }
}

//! Judges the kernel, the limits of the process, and the CPUs.

use std::io::{self, ErrorKind};

use super::Finding;
use super::facts::{Cpus, Facts, Limit};
use crate::config::units::{MB, format_size};

/// The first with `IORING_SETUP_DEFER_TASKRUN`.
const OLDEST_URING_KERNEL: (u32, u32) = (6, 1);
/// Today's usual default. Older systems give 64KB.
const WANTED_MEMLOCK_BYTES: u64 = 8 * MB;
/// 10,000 connections, with room to spare.
const WANTED_OPEN_FILES: u64 = 16_384;
/// Reading one of these takes a system call or a slow device, or gives only the tick.
const SLOW_CLOCKSOURCES: [&str; 6] =
    ["acpi_pm", "hpet", "jiffies", "pit", "refined-jiffies", "xen"];

pub(super) fn judge(facts: &Facts) -> Vec<Finding> {
    let mut findings = vec![
        uring(facts),
        memlock(facts.memlock_bytes),
        open_files(facts.open_files),
        cpus(&facts.cpus),
    ];
    findings.extend(clocksource(facts));
    findings.extend(governor(&facts.governors));
    findings
}

fn uring(facts: &Facts) -> Finding {
    const SUBJECT: &str = "io_uring";
    let release = facts.kernel_release.as_deref().unwrap_or("of an unknown version");
    let Err(error) = &facts.uring else {
        return Finding::ok(SUBJECT, format!("has all that the broker uses (Linux {release})"));
    };
    let is_old = kernel_version(release).is_some_and(|version| version < OLDEST_URING_KERNEL);
    let (cause, remedy) = match (error.kind(), facts.uring_disabled) {
        _ if is_old => (&*format!("Linux {release} is too old"), "run Linux 6.1 or later"),
        (ErrorKind::PermissionDenied, Some(2)) => {
            ("kernel.io_uring_disabled is 2", "sysctl -w kernel.io_uring_disabled=0")
        }
        (ErrorKind::PermissionDenied, Some(1)) => (
            "kernel.io_uring_disabled is 1",
            "join the group in kernel.io_uring_group, or sysctl -w kernel.io_uring_disabled=0",
        ),
        (ErrorKind::PermissionDenied | ErrorKind::Unsupported, _) if facts.has_seccomp_filter => (
            "a seccomp filter is in force, and Docker's default one forbids io_uring",
            "allow io_uring_setup, io_uring_enter and io_uring_register in the seccomp profile",
        ),
        (ErrorKind::PermissionDenied, _) => {
            ("the host forbids it", "allow io_uring in the SELinux or AppArmor policy")
        }
        (ErrorKind::OutOfMemory, _) => {
            ("there is no memory for a ring", "raise the memlock limit, or free memory")
        }
        _ => ("a ring could not be set up", "run Linux 6.1 or later, built with CONFIG_IO_URING"),
    };
    Finding::warning(SUBJECT, format!("{cause}, so the broker uses epoll: {error}"), remedy)
}

fn kernel_version(release: &str) -> Option<(u32, u32)> {
    let mut numbers = release.split(|c: char| !c.is_ascii_digit()).map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

fn memlock(limit: Limit) -> Finding {
    const SUBJECT: &str = "memlock";
    match limit.soft {
        u64::MAX => Finding::ok(SUBJECT, "unlimited"),
        bytes @ WANTED_MEMLOCK_BYTES.. => Finding::ok(SUBJECT, format_size(bytes)),
        bytes => Finding::warning(
            SUBJECT,
            format!("{}, and some kernels count io_uring's rings against it", format_size(bytes)),
            raise(limit, WANTED_MEMLOCK_BYTES, "ulimit -l 8192", "memlock", "LimitMEMLOCK=8M"),
        ),
    }
}

fn open_files(limit: Limit) -> Finding {
    const SUBJECT: &str = "open files";
    match limit.soft {
        u64::MAX => Finding::ok(SUBJECT, "unlimited"),
        count @ WANTED_OPEN_FILES.. => Finding::ok(SUBJECT, count.to_string()),
        count => Finding::warning(
            SUBJECT,
            format!("{count}, and each connection takes one"),
            raise(limit, WANTED_OPEN_FILES, "ulimit -n 16384", "nofile", "LimitNOFILE=16384"),
        ),
    }
}

/// A user can raise a limit only as far as its hard value.
fn raise(limit: Limit, wanted: u64, command: &str, item: &str, directive: &str) -> String {
    if limit.hard >= wanted {
        format!("{command}, or {directive} in a systemd unit")
    } else {
        format!("raise {item} in /etc/security/limits.conf, or set {directive} in a systemd unit")
    }
}

fn cpus(cpus: &io::Result<Cpus>) -> Finding {
    const SUBJECT: &str = "CPUs";
    match *cpus {
        Err(ref error) => {
            Finding::warning(SUBJECT, format!("cannot be counted: {error}"), "give `--cores`")
        }
        Ok(Cpus { in_affinity, usable }) if usable < in_affinity => Finding::warning(
            SUBJECT,
            format!("{in_affinity} allowed, but a cgroup quota of {usable} pauses a busy broker"),
            "give the broker whole CPUs (a cpuset) in place of a quota",
        ),
        Ok(Cpus { usable: 1, .. }) => Finding::warning(
            SUBJECT,
            "1, which the broker shares with the kernel and any local client",
            "allow 2 or more, or run with `--idle sleep`",
        ),
        Ok(Cpus { usable, .. }) => Finding::ok(SUBJECT, format!("{usable} available")),
    }
}

fn clocksource(facts: &Facts) -> Option<Finding> {
    const SUBJECT: &str = "clocksource";
    let current = facts.clocksource.as_deref()?;
    if !SLOW_CLOCKSOURCES.contains(&current) {
        return Some(Finding::ok(SUBJECT, current));
    }
    let fast = facts
        .available_clocksources
        .iter()
        .find(|name| !SLOW_CLOCKSOURCES.contains(&name.as_str()));
    let remedy = match fast {
        Some(fast) => format!("boot with clocksource={fast}"),
        None => "look in dmesg for why the kernel gave up the TSC".into(),
    };
    Some(Finding::warning(
        SUBJECT,
        format!("{current}, which makes timestamps slow or coarse"),
        remedy,
    ))
}

fn governor(governors: &[String]) -> Option<Finding> {
    const SUBJECT: &str = "CPU governor";
    match governors {
        [] => None,
        [only] if only == "performance" => Some(Finding::ok(SUBJECT, only)),
        _ => Some(Finding::warning(
            SUBJECT,
            format!("{}, so a quiet CPU slows down and latency rises", governors.join(" and ")),
            "cpupower frequency-set -g performance",
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::{assert_warns, warnings_after};
    use super::*;

    #[test]
    fn a_refused_ring_is_traced_to_its_cause() {
        for (code, release, disabled, has_seccomp_filter, text) in [
            (libc::EINVAL, "5.15.0-91-generic", None, false, "5.15.0-91-generic is too old"),
            (libc::EPERM, "6.10.2", Some(2), true, "io_uring_disabled is 2"),
            (libc::EPERM, "6.10.2", Some(1), false, "io_uring_group"),
            (libc::EPERM, "6.1.0", None, true, "seccomp"),
            (libc::ENOSYS, "7.0", Some(0), true, "seccomp"),
            (libc::EACCES, "6.8.0", Some(0), false, "SELinux"),
            (libc::ENOMEM, "6.14.6", Some(1), true, "memlock"),
            (libc::ENOSYS, "6.8.0", None, false, "CONFIG_IO_URING"),
        ] {
            let change = |facts: &mut Facts| {
                facts.uring = Err(io::Error::from_raw_os_error(code));
                facts.kernel_release = Some(release.into());
                facts.uring_disabled = disabled;
                facts.has_seccomp_filter = has_seccomp_filter;
            };
            assert_warns(change, "io_uring", text);
        }
    }

    #[test]
    fn the_remedy_for_a_low_limit_depends_on_its_hard_value() {
        assert_warns(|facts| facts.open_files.soft = 1024, "open files", "ulimit -n");
        assert_warns(
            |facts| facts.open_files = Limit { soft: 1024, hard: 4096 },
            "open files",
            "limits.conf",
        );
        assert_warns(|facts| facts.memlock_bytes.soft = 64 << 10, "memlock", "64KB");
    }

    #[test]
    fn a_quota_or_a_lone_cpu_draws_a_warning() {
        assert_warns(|facts| facts.cpus = Ok(Cpus { in_affinity: 8, usable: 2 }), "CPUs", "quota");
        assert_warns(|facts| facts.cpus = Ok(Cpus { in_affinity: 1, usable: 1 }), "CPUs", "--idle");
    }

    #[test]
    fn a_slow_clock_or_governor_draws_a_warning_and_a_hidden_one_does_not() {
        assert_warns(|facts| facts.clocksource = Some("hpet".into()), "clocksource", "=tsc");
        assert_warns(|facts| facts.governors.push("powersave".into()), "CPU governor", "powersave");
        assert_eq!(
            warnings_after(|facts| (facts.clocksource, facts.governors) = (None, vec![])),
            []
        );
    }
}

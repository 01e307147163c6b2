//! Whether the brokers' memory, descriptors and disk stay flat while neither is restarted.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// What is measured, and by how much it may grow.
const GAUGES: [(&str, u64); 5] = [
    ("active's memory, KB", 8 << 10),
    ("standby's memory, KB", 1 << 10),
    // Each of the stores' files takes one, and they come and go.
    ("active's descriptors", 8),
    ("standby's descriptors", 2),
    // Two segments for each store of messages.
    ("stores, KB", 16 << 10),
];

const FEWEST_SAMPLES: usize = 16;

/// In the order of [`GAUGES`].
pub type Sample = [u64; GAUGES.len()];

pub fn sample([active, standby]: [u32; 2], stores: &Path) -> Result<Sample> {
    let descriptors = |id| fs::read_dir(format!("/proc/{id}/fd")).map(|it| it.count() as u64);
    let size = folder_bytes(stores)? >> 10;
    Ok([resident(active)?, resident(standby)?, descriptors(active)?, descriptors(standby)?, size])
}

fn resident(process: u32) -> Result<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).context("no VmRSS")?;
    Ok(line.trim().trim_end_matches(" kB").parse()?)
}

fn folder_bytes(folder: &Path) -> Result<u64> {
    let mut bytes = 0;
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        // The broker may have deleted a file since it was listed.
        let length = || path.metadata().map_or(0, |it| it.len());
        bytes += if path.is_dir() { folder_bytes(&path)? } else { length() };
    }
    Ok(bytes)
}

/// One gauge's median in each quarter of the samples.
pub struct Trend {
    pub gauge: &'static str,
    pub medians: [u64; 4],
    pub bound: u64,
}

impl Trend {
    /// The first quarter is left for buffers to reach their working size.
    pub fn is_flat(&self) -> bool {
        self.medians[3] <= self.medians[1] + self.bound
    }
}

pub fn trends(samples: &[Sample]) -> Result<Vec<Trend>> {
    let count = samples.len();
    ensure!(count >= FEWEST_SAMPLES, "{count} samples since a broker started are too few to judge");
    let median = |gauge: usize, quarter: usize| {
        let part = &samples[count * quarter / 4..count * (quarter + 1) / 4];
        let mut values: Vec<_> = part.iter().map(|sample| sample[gauge]).collect();
        values.sort_unstable();
        values[values.len() / 2]
    };
    let trend = |(index, (gauge, bound))| Trend {
        gauge,
        medians: std::array::from_fn(|quarter| median(index, quarter)),
        bound,
    };
    Ok(GAUGES.into_iter().enumerate().map(trend).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn growing(sample: impl Fn(u64) -> Sample) -> Vec<&'static str> {
        let trends = trends(&(0..40).map(sample).collect::<Vec<_>>()).unwrap();
        trends.iter().filter(|trend| !trend.is_flat()).map(|trend| trend.gauge).collect()
    }

    #[test]
    fn a_steady_leak_is_found_in_its_gauge() {
        assert_eq!(growing(|step| [step * 500, 9, 9, 9, 9]), ["active's memory, KB"]);
        assert_eq!(growing(|step| [9, 9, step, 9, 9]), ["active's descriptors"]);
        assert_eq!(growing(|step| [9, 9, 9, 9, step * 1000]), ["stores, KB"]);
    }

    #[test]
    fn warming_up_and_passing_peaks_are_no_leak() {
        let peak = |step| if step == 38 { 1 << 20 } else { 0 };
        assert!(growing(|step| [step.min(10) << 14, 9, 9, 9, peak(step)]).is_empty());
    }

    #[test]
    fn too_few_samples_do_not_pass_for_flat() {
        assert!(trends(&[[1; 5]; FEWEST_SAMPLES - 1]).is_err());
    }
}

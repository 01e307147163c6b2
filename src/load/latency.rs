//! A distribution of latencies, and the forms in which it is shown and sent.

use std::fmt::Write;

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::clock::SECOND_NS;

const LONGEST_NS: u64 = 3_600 * SECOND_NS;
const SIGNIFICANT_DIGITS: u8 = 3;

/// The percentiles of a report: the JSON key, the heading and the quantile.
pub(super) const PERCENTILES: [(&str, &str, f64); 7] = [
    ("min", "min", 0.0),
    ("p50", "p50", 0.5),
    ("p90", "p90", 0.9),
    ("p99", "p99", 0.99),
    ("p999", "p99.9", 0.999),
    ("p9999", "p99.99", 0.9999),
    ("max", "max", 1.0),
];

/// Pairs of a latency in nanoseconds and how many messages had it.
type Buckets = Vec<(u64, u64)>;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(from = "Buckets", into = "Buckets")]
pub struct Latency(Histogram<u64>);

impl Default for Latency {
    fn default() -> Self {
        Self(Histogram::new_with_max(LONGEST_NS, SIGNIFICANT_DIGITS).expect("the bounds are valid"))
    }
}

impl Latency {
    #[inline]
    pub(super) fn record(&mut self, latency_ns: u64, messages: u64) {
        self.0.saturating_record_n(latency_ns, messages);
    }

    pub(super) fn add(&mut self, other: &Self) {
        other.buckets().for_each(|(latency_ns, messages)| self.record(latency_ns, messages));
    }

    pub fn samples(&self) -> u64 {
        self.0.len()
    }

    /// The latency that a share `quantile` of the messages did not exceed.
    pub fn microseconds_at(&self, quantile: f64) -> f64 {
        self.0.value_at_quantile(quantile) as f64 / 1e3
    }

    pub(super) fn to_json(&self) -> Value {
        if self.samples() == 0 {
            return Value::Null;
        }
        let percentiles = PERCENTILES.map(|(key, _, at)| (key, json!(self.microseconds_at(at))));
        let rest =
            [("mean", json!(self.0.mean().round() / 1e3)), ("samples", json!(self.samples()))];
        percentiles.into_iter().chain(rest).collect()
    }

    /// HdrHistogram's percentile listing, which its plotters read.
    pub(super) fn to_hdr_text(&self) -> String {
        let mut text = String::from("       Value     Percentile TotalCount 1/(1-Percentile)\n\n");
        let mut total = 0;
        for step in self.0.iter_quantiles(5) {
            total += step.count_since_last_iteration();
            let (value, quantile) = (step.value_iterated_to() as f64, step.quantile_iterated_to());
            let _ = write!(text, "{:12.3} {quantile:.12} {total:10}", value / 1e3);
            if quantile < 1.0 {
                let _ = write!(text, " {:14.2}", 1.0 / (1.0 - quantile));
            }
            text.push('\n');
        }
        let (mean, deviation) = (self.0.mean() / 1e3, self.0.stdev() / 1e3);
        let _ = writeln!(text, "#[Mean    = {mean:12.3}, StdDeviation   = {deviation:12.3}]");
        let most = self.microseconds_at(1.0);
        let _ = writeln!(text, "#[Max     = {most:12.3}, Total count    = {total:12}]");
        text
    }

    fn buckets(&self) -> impl Iterator<Item = (u64, u64)> {
        self.0.iter_recorded().map(|bucket| (bucket.value_iterated_to(), bucket.count_at_value()))
    }
}

impl From<Buckets> for Latency {
    fn from(buckets: Buckets) -> Self {
        let mut latency = Self::default();
        buckets.into_iter().for_each(|(latency_ns, messages)| latency.record(latency_ns, messages));
        latency
    }
}

impl From<Latency> for Buckets {
    fn from(latency: Latency) -> Self {
        latency.buckets().collect()
    }
}

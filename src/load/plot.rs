//! Draws latency against percentile as an SVG, with both axes logarithmic so that the tail shows.

use super::latency::Latency;
use super::report::grouped;

const WIDTH: f64 = 860.0;
const HEIGHT: f64 = 460.0;
const LEFT: f64 = 84.0;
const RIGHT: f64 = WIDTH - 40.0;
const TOP: f64 = 56.0;
const BOTTOM: f64 = HEIGHT - 56.0;
const MAX_NINES: u32 = 6;
const CURVE_POINTS: u32 = 360;
const CURVE_COLOUR: &str = "#0b62c4";

/// Across: how many nines the percentile has. Up: the power of ten of the microseconds.
struct Axes {
    nines: u32,
    lowest_power: i32,
    highest_power: i32,
}

impl Axes {
    fn fitting(latency: &Latency) -> Self {
        let nines = latency.samples().max(10).ilog10().min(MAX_NINES);
        let lowest_power = latency.microseconds_at(0.0).max(1.0).log10().floor() as i32;
        let highest = latency.microseconds_at(quantile(nines.into())).max(1.0);
        Self { nines, lowest_power, highest_power: highest.log10().floor() as i32 + 1 }
    }

    fn x(&self, nines: f64) -> f64 {
        LEFT + (RIGHT - LEFT) * nines / f64::from(self.nines)
    }

    fn y(&self, microseconds: f64) -> f64 {
        let above_lowest = microseconds.max(1.0).log10() - f64::from(self.lowest_power);
        BOTTOM - (BOTTOM - TOP) * above_lowest / f64::from(self.highest_power - self.lowest_power)
    }

    fn grid(&self) -> Vec<String> {
        let mut parts = Vec::new();
        for nines in 0..=self.nines {
            let (x, decimals) = (self.x(nines.into()), nines.saturating_sub(2) as usize);
            let label = format!("{:.decimals$}%", 100.0 * quantile(nines.into()));
            parts.push(format!(r##"<path d="M{x:.1} {TOP}V{BOTTOM}" stroke="#ddd"/>"##));
            parts.push(text(x, BOTTOM + 20.0, "middle", &label));
        }
        let ticks = (self.lowest_power..self.highest_power)
            .flat_map(|power| [1, 2, 5].map(|step| step * 10_u64.pow(power as u32)))
            .chain([10_u64.pow(self.highest_power as u32)]);
        for microseconds in ticks {
            let y = self.y(microseconds as f64);
            let label = match microseconds {
                ..1_000 => format!("{microseconds} µs"),
                _ => format!("{} ms", grouped(microseconds / 1_000)),
            };
            parts.push(format!(r##"<path d="M{LEFT} {y:.1}H{RIGHT}" stroke="#ddd"/>"##));
            parts.push(text(LEFT - 8.0, y + 4.0, "end", &label));
        }
        parts
    }
}

pub fn svg(title: &str, latency: &Latency) -> String {
    let axes = Axes::fitting(latency);
    let point = |step| {
        let nines = f64::from(axes.nines * step) / f64::from(CURVE_POINTS);
        format!("{:.1},{:.1}", axes.x(nines), axes.y(latency.microseconds_at(quantile(nines))))
    };
    let points = (0..=CURVE_POINTS).map(point).collect::<Vec<_>>().join(" ");
    let [median, tail, most] = [0.5, 0.99, 1.0].map(|quantile| latency.microseconds_at(quantile));
    let samples = grouped(latency.samples());
    let caption = format!(
        "Percentile of {samples} messages: p50 {median:.1} µs, p99 {tail:.1} µs, max {most:.1} µs"
    );
    let grid = axes.grid().join("\n");
    let title = text(LEFT, TOP - 24.0, "start", title);
    let caption = text((LEFT + RIGHT) / 2.0, HEIGHT - 12.0, "middle", &caption);
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}"
 font-family="sans-serif" font-size="13" fill="#222">
<rect width="{WIDTH}" height="{HEIGHT}" fill="#fff"/>
<g font-size="15" font-weight="bold">{title}</g>
{grid}
<polyline points="{points}" fill="none" stroke="{CURVE_COLOUR}" stroke-width="2"/>
{caption}
</svg>
"##
    )
}

fn quantile(nines: f64) -> f64 {
    1.0 - 10_f64.powf(-nines)
}

fn text(x: f64, y: f64, anchor: &str, content: &str) -> String {
    let content = content.replace('&', "&amp;").replace('<', "&lt;");
    format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{content}</text>"#)
}

//! Line charts side by side, as one SVG that brings its own light and dark colours.

use std::path::Path;
use std::{fmt, fs};

use anyhow::{Context, Result};

/// Each line's colour and dashes, which also tell them apart for the colour-blind.
const LINES: [(&str, &str); 6] = [
    ("#2f81f7", "none"),
    ("#d98e04", "7 5"),
    ("#1fa37a", "2 4"),
    ("#c265b0", "11 4 2 4"),
    ("#e5533d", "4 3"),
    ("#848d97", "none"),
];

const STYLE: &str = "\
svg{font:13px system-ui,sans-serif}text{fill:#1f2328}.page{fill:#fff}.grid{stroke:#d8dee4}\
.title{font-size:15px;font-weight:600}.line{fill:none;stroke-linejoin:round}\
@media(prefers-color-scheme:dark){text{fill:#e6edf3}.page{fill:#0d1117}.grid{stroke:#30363d}}";

const PAGE_WIDTH: f64 = 860.0;
const TOP: f64 = 44.0;
const HEIGHT: f64 = 220.0;
const LEGEND_TOP: f64 = TOP + HEIGHT + 70.0;
const LEGEND_COLUMNS: usize = 3;
const LINE_HEIGHT: f64 = 24.0;

/// Panels that share a horizontal axis and a legend. Its `Display` is the SVG.
#[derive(Debug)]
pub struct Chart {
    /// For screen readers.
    pub title: String,
    /// One line under the legend.
    pub caption: String,
    /// The names of up to six lines. The first is drawn thicker.
    pub legend: Vec<String>,
    /// The horizontal axis.
    pub axis: Axis,
    /// From left to right.
    pub panels: Vec<Panel>,
}

/// A horizontal axis, which runs from its first tick to its last.
#[derive(Debug)]
pub struct Axis {
    /// What it measures.
    pub title: String,
    /// The values that are written under it.
    pub ticks: Vec<f64>,
    /// Written after each, such as `×`.
    pub unit: &'static str,
    /// Whether equal ratios are equally wide.
    pub is_logarithmic: bool,
}

/// One plot, whose vertical axis starts at 0.
#[derive(Debug)]
pub struct Panel {
    /// What it measures.
    pub title: String,
    /// The top of the vertical axis.
    pub highest: f64,
    /// Points, in the order of the legend. Those whose value is not finite are left out.
    pub lines: Vec<Vec<(f64, f64)>>,
}

impl Chart {
    /// Writes the SVG to a file.
    pub fn save(&self, path: &Path) -> Result<()> {
        fs::write(path, self.to_string())
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

impl fmt::Display for Chart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let legend_rows = self.legend.len().div_ceil(LEGEND_COLUMNS);
        let caption = LEGEND_TOP + LINE_HEIGHT * legend_rows as f64 + 12.0;
        let height = caption + 16.0;
        writeln!(
            f,
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {PAGE_WIDTH} {height}" role="img">
<title>{}</title>
<style>{STYLE}</style>
<rect class="page" width="{PAGE_WIDTH}" height="{height}" rx="6"/>"#,
            escaped(&self.title)
        )?;
        let room = PAGE_WIDTH / self.panels.len() as f64;
        for (index, panel) in self.panels.iter().enumerate() {
            panel.draw(f, &self.axis, 52.0 + room * index as f64, room - 80.0)?;
        }
        for (index, name) in self.legend.iter().enumerate() {
            let x = 20.0 + 280.0 * (index % LEGEND_COLUMNS) as f64;
            let y = LEGEND_TOP + LINE_HEIGHT * (index / LEGEND_COLUMNS) as f64;
            line(f, index, [(x, y), (x + 30.0, y)])?;
            text(f, (x + 37.0, y + 4.0), "start", name)?;
        }
        text(f, (20.0, caption), "start", &self.caption)?;
        writeln!(f, "</svg>")
    }
}

impl Axis {
    /// From 0 at the first tick to 1 at the last.
    fn position(&self, value: f64) -> f64 {
        let scale = |it: f64| if self.is_logarithmic { it.ln() } else { it };
        let first = self.ticks[0];
        let last = self.ticks[self.ticks.len() - 1];
        (scale(value) - scale(first)) / (scale(last) - scale(first))
    }
}

impl Panel {
    fn draw(&self, f: &mut fmt::Formatter<'_>, axis: &Axis, left: f64, width: f64) -> fmt::Result {
        let x = |value| left + width * axis.position(value);
        let y = |value: f64| TOP + HEIGHT * (1.0 - value / self.highest);
        let start = left - 32.0;
        let title = escaped(&self.title);
        writeln!(
            f,
            r#"<text class="title" x="{start}" y="26">{title}</text>"#
        )?;
        for value in (0..=4).map(|step| self.highest * f64::from(step) / 4.0) {
            let y = y(value);
            writeln!(f, r#"<path class="grid" d="M{left} {y}h{width}"/>"#)?;
            text(f, (left - 8.0, y + 4.0), "end", &value.to_string())?;
        }
        for &tick in &axis.ticks {
            let label = format!("{tick}{}", axis.unit);
            text(f, (x(tick), TOP + HEIGHT + 19.0), "middle", &label)?;
        }
        let middle = (left + width / 2.0, TOP + HEIGHT + 38.0);
        text(f, middle, "middle", &axis.title)?;
        for (index, points) in self.lines.iter().enumerate() {
            let known = points.iter().filter(|point| point.1.is_finite());
            line(f, index, known.map(|point| (x(point.0), y(point.1))))?;
        }
        Ok(())
    }
}

fn line(
    f: &mut fmt::Formatter<'_>,
    index: usize,
    points: impl IntoIterator<Item = (f64, f64)>,
) -> fmt::Result {
    let (colour, dashes) = LINES[index];
    let width = if index == 0 { 5 } else { 2 };
    let points = points.into_iter().map(|(x, y)| format!("{x:.1},{y:.1}"));
    writeln!(
        f,
        r#"<polyline class="line" stroke="{colour}" stroke-width="{width}" stroke-dasharray="{dashes}" points="{}"/>"#,
        points.collect::<Vec<_>>().join(" ")
    )
}

fn text(f: &mut fmt::Formatter<'_>, (x, y): (f64, f64), anchor: &str, words: &str) -> fmt::Result {
    let words = escaped(words);
    writeln!(
        f,
        r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{words}</text>"#
    )
}

fn escaped(words: &str) -> String {
    words.replace('&', "&amp;").replace('<', "&lt;")
}

//! Goodput and p99 against offered load, as one SVG that brings its own light and dark colours.

use crate::contestants::Contestant;
use crate::plan::{LOADS, LONG_DEADLINE, WORKERS};
use crate::trace::{Results, Trace};
use crate::traffic::{BURST, Shape};

/// Each line's colour and dashes, which also tell them apart for the colour-blind.
const LINES: [(Contestant, &str, &str); 6] = [
    (Contestant::Adaptive, "#2f81f7", "none"),
    (Contestant::ALL[5], "#d98e04", "7 5"),
    (Contestant::ALL[7], "#1fa37a", "2 4"),
    (Contestant::Watermark, "#c265b0", "11 4 2 4"),
    (Contestant::Semaphore, "#e5533d", "4 3"),
    (Contestant::Bare, "#848d97", "none"),
];

const STYLE: &str = "\
svg{font:13px system-ui,sans-serif}text{fill:#1f2328}.page{fill:#fff}.grid{stroke:#d8dee4}\
.title{font-size:15px;font-weight:600}.line{fill:none;stroke-linejoin:round}\
@media(prefers-color-scheme:dark){text{fill:#e6edf3}.page{fill:#0d1117}.grid{stroke:#30363d}}";

const TOP: f64 = 44.0;
const WIDTH: f64 = 350.0;
const HEIGHT: f64 = 220.0;

struct Panel<'a> {
    title: &'a str,
    left: f64,
    highest: f64,
    value: &'a dyn Fn(&Trace) -> f64,
}

pub(crate) fn draw(results: &Results) -> String {
    let deadline = results.millis(LONG_DEADLINE);
    let goodput = Panel {
        title: "Answers in time, % of capacity",
        left: 52.0,
        highest: 100.0,
        value: &Trace::goodput,
    };
    let latency = Panel {
        title: "p99 of those answers, ms",
        left: 482.0,
        highest: deadline,
        value: &|trace| results.millis(trace.settled_p99()),
    };
    let caption = format!(
        "{WORKERS} workers, exponential run times of {} ms on average, a {deadline} ms time-out. \
         In brackets: how many of a burst of {BURST} are served.",
        results.millis(1.0)
    );
    [
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 860 410" role="img">"#.into(),
        "<title>Goodput and p99 latency against offered load</title>".into(),
        format!("<style>{STYLE}</style>"),
        r#"<rect class="page" width="860" height="410" rx="6"/>"#.into(),
        goodput.draw(results),
        latency.draw(results),
        legend(results),
        text(20.0, 394.0, "start", &caption),
        "</svg>\n".into(),
    ]
    .join("\n")
}

impl Panel<'_> {
    fn x(&self, load: f64) -> f64 {
        let (lowest, highest) = (LOADS[0], LOADS[LOADS.len() - 1]);
        self.left + WIDTH * (load / lowest).ln() / (highest / lowest).ln()
    }

    fn y(&self, value: f64) -> f64 {
        TOP + HEIGHT * (1.0 - value / self.highest)
    }

    fn draw(&self, results: &Results) -> String {
        let Self { title, left, .. } = *self;
        let mut parts = vec![format!(
            r#"<text class="title" x="{}" y="26">{title}</text>"#,
            left - 32.0
        )];
        for value in (0..=4).map(|step| self.highest * f64::from(step) / 4.0) {
            let y = self.y(value);
            parts.push(format!(r#"<path class="grid" d="M{left} {y}h{WIDTH}"/>"#));
            parts.push(text(left - 8.0, y + 4.0, "end", &value.to_string()));
        }
        for load in [0.3, 1.0, 2.0, 5.0, 10.0] {
            let label = format!("{load}×");
            parts.push(text(self.x(load), TOP + HEIGHT + 19.0, "middle", &label));
        }
        let axis = "offered load, as a multiple of capacity";
        parts.push(text(
            left + WIDTH / 2.0,
            TOP + HEIGHT + 38.0,
            "middle",
            axis,
        ));
        for style in LINES {
            let value = |load| (self.value)(results.exponential(style.0, Shape::Steady(load)));
            let points = LOADS.map(|load| (self.x(load), self.y(value(load))));
            parts.push(line(style, &points));
        }
        parts.join("\n")
    }
}

fn legend(results: &Results) -> String {
    let entry = |(index, style): (usize, (Contestant, &str, &str))| {
        let x = 20.0 + 280.0 * (index % 3) as f64;
        let y = 334.0 + 24.0 * (index / 3) as f64;
        let served = results.exponential(style.0, Shape::Burst).served_of_burst();
        let name = format!("{} ({served})", style.0.name());
        line(style, &[(x, y), (x + 30.0, y)]) + &text(x + 37.0, y + 4.0, "start", &name)
    };
    let entries: Vec<_> = LINES.into_iter().enumerate().map(entry).collect();
    entries.join("\n")
}

/// Leaves out the points that have no value.
fn line((contestant, colour, dashes): (Contestant, &str, &str), points: &[(f64, f64)]) -> String {
    let width = if contestant == Contestant::Adaptive {
        5
    } else {
        2
    };
    let known = points.iter().filter(|(_, y)| y.is_finite());
    let points: Vec<_> = known.map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
    format!(
        r#"<polyline class="line" stroke="{colour}" stroke-width="{width}" stroke-dasharray="{dashes}" points="{}"/>"#,
        points.join(" ")
    )
}

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{words}</text>"#)
}

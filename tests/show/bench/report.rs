//! Readings, and the table and JSON that sum them up.

use std::fmt::Write;

use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Bothy,
    Peer,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    None,
    /// At most this much, in the figure's unit.
    Budget(f64),
    /// At most this fraction of the peer's figure.
    Share(u32, u32),
}

/// Something that is measured, and of which less is better.
#[derive(Clone, Copy, PartialEq)]
pub struct Figure {
    pub what: &'static str,
    pub unit: &'static str,
    pub goal: Goal,
    /// It is the cost of one event or request, and so should not grow with the data.
    pub of_one: bool,
}

impl Figure {
    pub const fn new(what: &'static str, unit: &'static str, goal: Goal) -> Self {
        Self { what, unit, goal, of_one: false }
    }

    pub const fn of_one(self) -> Self {
        Self { of_one: true, ..self }
    }
}

/// What the cost of one event may grow by, for noise and colder caches.
const STEADY: f64 = 1.5;
/// A goal is not judged on fewer of the peer's readings than this, unless ours are as few.
const ENOUGH_READINGS: usize = 3;

#[derive(Default)]
pub struct Report {
    rows: Vec<Row>,
    notes: Vec<String>,
}

struct Row {
    figure: Figure,
    scale: u32,
    ours: Vec<f64>,
    theirs: Vec<f64>,
}

impl Report {
    /// Adds one run's reading, taken at `scale` times the load's own size.
    pub fn record(&mut self, figure: Figure, scale: u32, side: Side, value: f64) {
        let who = if side == Side::Bothy { "Bothy" } else { "peer" };
        eprintln!(
            "    {} (x{scale}), {who}: {} {}",
            figure.what.trim(),
            digits(value),
            figure.unit
        );
        let known = self.rows.iter().position(|row| row.figure == figure && row.scale == scale);
        let at = known.unwrap_or_else(|| {
            self.rows.push(Row { figure, scale, ours: Vec::new(), theirs: Vec::new() });
            self.rows.len() - 1
        });
        let row = &mut self.rows[at];
        if side == Side::Bothy { &mut row.ours } else { &mut row.theirs }.push(value);
    }

    /// Adds a line under the table, such as why a figure was not measured.
    pub fn note(&mut self, line: String) {
        self.notes.push(line);
    }

    pub fn table(&self, measured: &str) -> String {
        let heads = ["", "Size", "Unit", "Bothy", "Peer", "Ratio", "Growth", "Goal", ""];
        let mut lines = vec![heads.map(String::from)];
        lines.extend(self.rows.iter().map(|row| {
            [
                row.figure.what.into(),
                format!("x{}", row.scale),
                row.figure.unit.into(),
                with_spread(&row.ours),
                match row.theirs.len() {
                    few if (1..row.ours.len()).contains(&few) => {
                        format!("{}, of {few}", with_spread(&row.theirs))
                    }
                    _ => with_spread(&row.theirs),
                },
                row.ratio().map_or(String::new(), digits),
                self.growth(row).map_or(String::new(), |growth| format!("x{}", digits(growth))),
                match row.goal() {
                    Goal::None => String::new(),
                    Goal::Budget(most) => most.to_string(),
                    Goal::Share(parts, of) => format!("{parts}/{of}"),
                },
                self.met(row).map_or("", |met| if met { "met" } else { "MISSED" }).into(),
            ]
        }));
        let width = |column: usize| lines.iter().map(|line| line[column].len()).max().unwrap_or(0);
        let (model, cores) = processor();
        let mut text = format!("\n{measured} on {cores} cores of {model}\n");
        text += "Medians, with the lowest and highest reading.\n\n";
        for line in &lines {
            let cells = line.iter().enumerate().map(|(at, cell)| format!("{cell:0$}  ", width(at)));
            writeln!(text, "{}", cells.collect::<String>().trim_end()).unwrap();
        }
        self.notes.iter().fold(text, |text, note| text + note + "\n")
    }

    pub fn json(&self) -> Value {
        let side = |values: &[f64]| median(values).map(|it| json!({"median": it, "runs": values}));
        let figures = self.rows.iter().map(|row| {
            json!({
                "figure": row.figure.what.trim(),
                "unit": row.figure.unit,
                "scale": row.scale,
                "bothy": side(&row.ours),
                "peer": side(&row.theirs),
                "ratio": row.ratio(),
                "growth": self.growth(row),
                "goal": match row.goal() {
                    Goal::None => Value::Null,
                    Goal::Budget(most) => json!({"budget": most}),
                    Goal::Share(parts, of) => json!({"ratio": f64::from(parts) / f64::from(of)}),
                },
                "met": self.met(row),
            })
        });
        let (model, cores) = processor();
        json!({
            "processor": model,
            "cores": cores,
            "figures": figures.collect::<Vec<_>>(),
            "notes": self.notes,
        })
    }

    /// Our figure at a larger size, as a multiple of that at the load's own.
    fn growth(&self, row: &Row) -> Option<f64> {
        let base = self.rows.iter().find(|it| it.figure == row.figure && it.scale == 1);
        quotient(&row.ours, &base.filter(|_| row.scale > 1)?.ours)
    }

    /// At a larger size the goal is to grow no faster than the data.
    fn met(&self, row: &Row) -> Option<bool> {
        match row.goal() {
            Goal::None if row.figure.of_one => Some(self.growth(row)? <= STEADY),
            Goal::None => Some(self.growth(row)? <= f64::from(row.scale)),
            Goal::Budget(most) => Some(median(&row.ours)? <= most),
            Goal::Share(..) if row.theirs.len() < row.ours.len().min(ENOUGH_READINGS) => None,
            Goal::Share(parts, of) => Some(row.ratio()? <= f64::from(parts) / f64::from(of)),
        }
    }
}

impl Row {
    fn goal(&self) -> Goal {
        if self.scale == 1 { self.figure.goal } else { Goal::None }
    }

    fn ratio(&self) -> Option<f64> {
        quotient(&self.ours, &self.theirs)
    }
}

pub fn mebibytes(bytes: u64) -> f64 {
    bytes as f64 / f64::from(1 << 20)
}

fn median(values: &[f64]) -> Option<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let last = sorted.len().checked_sub(1)?;
    Some(f64::midpoint(sorted[last / 2], sorted[last.div_ceil(2)]))
}

fn quotient(these: &[f64], those: &[f64]) -> Option<f64> {
    Some(median(these)? / median(those)?).filter(|it| it.is_finite())
}

fn with_spread(values: &[f64]) -> String {
    let Some(middle) = median(values) else { return String::new() };
    if values.len() == 1 {
        return digits(middle);
    }
    let end = |pick: fn(f64, f64) -> f64| digits(values.iter().copied().fold(middle, pick));
    format!("{} ({} to {})", digits(middle), end(f64::min), end(f64::max))
}

/// Three significant digits, or the whole part if that has more.
fn digits(value: f64) -> String {
    let decimals = if value == 0.0 { 0.0 } else { 2.0 - value.abs().log10().floor() };
    format!("{value:.0$}", decimals.clamp(0.0, 5.0) as usize)
}

fn processor() -> (String, usize) {
    let info = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = info.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    (model.map_or(std::env::consts::ARCH, |(_, name)| name).into(), cores)
}

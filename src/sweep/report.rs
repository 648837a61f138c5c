//! A sweep's results as a table, as CSV and as JSON.

use indicatif::HumanCount;
use serde_json::{Map, Value, json};

use super::folder::{ESTIMATED, Folder, LENT, PLOT, Point, Row, TABLE};
use super::plot::{self, Panel};
use crate::InputError;
use crate::table::Table;

/// What a sweep's folder holds now.
#[non_exhaustive]
pub struct Results {
    /// The table, for a terminal.
    pub text: String,
    /// The object that `heddle sweep --json` prints, less its verdict.
    pub json: Value,
    /// The runs that gave a wrong result, or that stopped early.
    pub failures: Vec<Failure>,
    /// Whether every row is impossible or refused.
    pub nothing_can_run: bool,
}

/// A run that failed.
#[non_exhaustive]
pub struct Failure {
    /// `wrong` or `stopped`.
    pub kind: String,
    /// Its job and its settings, and what went wrong.
    pub message: String,
}

const LENT_NOTE: &str = "note: shared memory lent the L1 up to `lent_bytes` on top of `l1_bytes`; to \
                         compare exact sizes, add --set small_shared_bytes=0\n";

/// A row, and what is known of it. Its figures include its area.
struct Line<'a>(&'a Row, Point);

impl Line<'_> {
    fn lent(&self) -> Option<u64> {
        self.1.figure(LENT).filter(|&bytes| bytes > 0)
    }
}

fn lines<'a>(folder: &'a Folder) -> Result<Vec<Line<'a>>, InputError> {
    let points = folder.points()?;
    let line = |row: &'a Row| {
        let Row { run, area, .. } = row;
        let mut point = match run {
            Ok(key) => points.get(key).cloned().unwrap_or(Point::new("waiting", String::new(), [])),
            Err(why) => Point::new("impossible", why.clone(), []),
        };
        let area = area.as_ref().and_then(|key| points.get(key));
        point.figures.extend(area.into_iter().flat_map(|area| area.figures.clone()));
        Line(row, point)
    };
    Ok(folder.plan.rows.iter().map(line).collect())
}

/// A spreadsheet would take a cell that starts like a formula for one.
fn as_text(cell: &str) -> String {
    let is_formula = cell.starts_with(['=', '+', '-', '@', '\t', '\r']);
    format!("{}{cell}", if is_formula { "'" } else { "" })
}

fn csv(keys: &[String], lines: &[Line]) -> csv::Result<Vec<u8>> {
    let mut names: Vec<&str> = Vec::new();
    for (name, _) in lines.iter().flat_map(|Line(_, point)| &point.figures) {
        names.extend((!names.contains(&name.as_str())).then_some(name.as_str()));
    }
    let mut writer = csv::Writer::from_writer(Vec::new());
    let keys = Vec::from_iter(keys.iter().map(String::as_str));
    writer.write_record([&["job"], &keys[..], &["result"], &names, &["message"]].concat())?;
    for Line(row, point) in lines {
        let words =
            [&row.job].into_iter().chain(&row.values).chain([&point.result]).map(|it| as_text(it));
        let figures = names
            .iter()
            .map(|name| point.figure(name).map(|it| it.to_string()).unwrap_or_default());
        writer.write_record(words.chain(figures).chain([as_text(&point.message)]))?;
    }
    Ok(writer.into_inner().map_err(csv::IntoInnerError::into_error)?)
}

/// One for the cycles of each job, and one for the area.
fn panels(keys: &[String], lines: &[Line]) -> Vec<Panel> {
    let panel = |title: String, figure: &str, lines: &[Line]| {
        let shows_loan = figure == "cycles"
            && (keys.iter().any(|key| key == "l1_bytes")
                || lines.iter().any(|line| line.lent() != lines[0].lent()));
        let bar = |line @ Line(row, point): &Line| {
            let loan = line.lent().filter(|_| shows_loan).map(|it| format!("{it} lent to the L1"));
            let settings =
                keys.iter().zip(&row.values).map(|(key, value)| format!("{key}={value}"));
            let is_sound = matches!(&*point.result, "pass" | "done");
            let estimate = point.figure(ESTIMATED).filter(|_| figure == "cycles");
            let value = point.figure(figure).into_iter().chain(estimate).reduce(|a, b| a + b);
            let value = value.filter(|_| figure != "cycles" || is_sound);
            let loan = loan.into_iter().chain(estimate.map(|_| "estimated".to_owned()));
            let reason = if is_sound { "waiting" } else { &point.result };
            (Vec::from_iter(settings.chain(loan)).join(", "), value.ok_or(reason.to_owned()))
        };
        Panel { title, bars: lines.iter().map(bar).collect() }
    };
    let jobs: Vec<_> = lines.chunk_by(|a, b| a.0.job == b.0.job).collect();
    let cycles =
        jobs.iter().map(|lines| panel(format!("Cycles: {}", lines[0].0.job), "cycles", lines));
    let with_area = jobs.iter().find(|lines| lines.iter().any(|line| line.0.area.is_some()));
    cycles.chain(with_area.map(|lines| panel("Area: LUT4".into(), "lut4", lines))).collect()
}

/// Writes the folder's table and plot. `ran` counts the points that this command has added.
pub fn write(folder: &Folder, ran: usize) -> Result<Results, InputError> {
    let (keys, lines) = (&folder.plan.keys, lines(folder)?);
    folder.write(TABLE, &csv(keys, &lines).expect("its rows are alike, and go to memory"))?;
    folder.write(PLOT, plot::svg(&panels(keys, &lines)).as_bytes())?;

    let has_area = lines.iter().any(|line| line.0.area.is_some());
    let has_loan = lines.iter().any(|line| line.lent().is_some());
    let mut shown = vec![">cycles", ">warp_instructions"];
    shown.extend(
        lines.iter().any(|line| line.1.figure(ESTIMATED).is_some()).then_some(">estimated_cycles"),
    );
    shown.extend(has_loan.then_some(">lent_bytes").into_iter().chain(has_area.then_some(">lut4")));
    let settings = Vec::from_iter(keys.iter().map(String::as_str));
    let mut table = Table::new(&[&["job"], &settings[..], &shown, &["result"]].concat());
    let (mut rows, mut notes) = (Vec::new(), String::new());
    for Line(Row { job, values, .. }, point @ Point { result, message, figures }) in &lines {
        let count = |name: &&str| {
            point.figure(&name[1..]).map_or("-".into(), |it| HumanCount(it).to_string())
        };
        let start = [job].into_iter().chain(values).cloned();
        table.row(start.chain(shown.iter().map(count)).chain([result.clone()]));
        if matches!(result.as_str(), "impossible" | "refused") && !notes.contains(message) {
            notes += &format!("{result}: {message}\n");
        }
        let settings: Map<_, _> =
            keys.iter().cloned().zip(values.iter().map(|it| json!(it))).collect();
        let figures = Value::from_iter(figures.clone());
        rows.push(json!({ "job": job, "settings": settings, "result": result, "message": message, "figures": figures }));
    }

    let [table_path, plot_path] =
        [TABLE, PLOT].map(|name| folder.path.join(name).display().to_string());
    notes.extend(has_loan.then_some(LENT_NOTE));
    let text = format!("{table}\n{notes}wrote {table_path} and {plot_path}\n");
    let json = json!({ "rows": rows, "ran": ran, "csv": table_path, "plot": plot_path });
    let failed = lines.iter().filter(|line| matches!(&*line.1.result, "wrong" | "stopped"));
    let failures = Vec::from_iter(failed.map(|Line(row, point)| Failure {
        kind: point.result.clone(),
        message: format!("{} ({}): {}", row.job, row.values.join(", "), point.message),
    }));
    let nothing_can_run =
        lines.iter().all(|line| matches!(&*line.1.result, "impossible" | "refused"));
    Ok(Results { text, json, failures, nothing_can_run })
}

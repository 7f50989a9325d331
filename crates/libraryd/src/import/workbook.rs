//! Turns a workbook's sheets into tab-separated text, a line for each row.
//!
//! A workbook of a few kilobytes can unpack to gigabytes of cells, and the library that reads it has
//! no limit on memory. So it runs in a process of its own, which the system stops at a limit.

use std::fs::File;
use std::io::{self, BufWriter, Cursor, Read, Write};
use std::ops::Range;
use std::process::Command;

use anyhow::{Context, ensure};
use calamine::{Data, Ods, Reader, Sheets, Xls, Xlsx};
use serde::{Deserialize, Serialize};

use super::Error;
use super::cells::CONVERTED;

const MAX_FILE_BYTES: u64 = 128 << 20;
/// For the workbook's parts when unpacked, and for the text of its sheets.
const MAX_UNPACKED_BYTES: u64 = 1 << 30;
const MAX_MEMORY_BYTES: u64 = 512 << 20;
const MAX_CPU_SECONDS: u64 = 60;
const TOO_LARGE: &str =
    "the workbook is too large; save the sheet as \"CSV UTF-8\", which can be of any size";

const ZIP: &[u8] = b"PK\x03\x04";
/// An `.xls` file, or an `.xlsx` file with a password.
const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0";

#[derive(Serialize, Deserialize)]
pub(super) struct Sheet {
    pub(super) name: String,
    pub(super) is_visible: bool,
    /// Where it is in the text.
    pub(super) bytes: Range<u64>,
}

pub(super) fn is_one(start: &[u8]) -> bool {
    start.starts_with(ZIP) || start.starts_with(COMPOUND_FILE)
}

/// The text of all sheets, and where each is in it.
pub(super) fn read(workbook: File) -> Result<(File, Vec<Sheet>), Error> {
    let text = tempfile::tempfile().map_err(Error::Temporary)?;
    let converter = Command::new(std::env::current_exe()?)
        .arg("convert-workbook")
        .stdin(workbook)
        .stdout(text.try_clone()?)
        .output()?;
    match serde_json::from_slice::<Result<_, String>>(&converter.stderr) {
        Ok(sheets) => Ok((text, sheets.map_err(Error::Workbook)?)),
        // It was stopped at a limit, or has panicked.
        Err(_) if converter.status.code().is_none() => Err(Error::Workbook(TOO_LARGE.into())),
        Err(_) => Err(Error::Workbook("the workbook is damaged".into())),
    }
}

/// The hidden command that `libraryd import` runs. It reads a workbook from standard input, writes
/// the text to standard output, and gives its result on standard error, as JSON.
pub fn convert_workbook() -> anyhow::Result<()> {
    #[cfg(unix)]
    for (resource, limit) in [
        (rlimit::Resource::DATA, MAX_MEMORY_BYTES),
        (rlimit::Resource::CPU, MAX_CPU_SECONDS),
        (rlimit::Resource::CORE, 0),
    ] {
        // This fails where the limit is lower already.
        _ = resource.set(limit, limit);
    }
    let result = convert().map_err(|error| format!("{error:#}").replace(char::is_control, " "));
    Ok(serde_json::to_writer(io::stderr(), &result)?)
}

fn convert() -> anyhow::Result<Vec<Sheet>> {
    let mut bytes = Vec::new();
    io::stdin()
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)
        .context(TOO_LARGE)?;
    ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, TOO_LARGE);
    let damaged = "cannot read it as an .xlsx or .ods workbook";
    let file = Cursor::new(&bytes[..]);
    let mut workbook = if bytes.starts_with(ZIP) {
        let mut archive = zip::ZipArchive::new(file.clone()).context(damaged)?;
        let mut room = MAX_UNPACKED_BYTES;
        for index in 0..archive.len() {
            let part = archive.by_index(index).context(damaged)?;
            ensure!(part.size() <= room, TOO_LARGE);
            // Only reading a part to its end tests its checksum, and the size that it claims.
            let size = io::copy(&mut part.take(room + 1), &mut io::sink()).context(damaged)?;
            room = room.checked_sub(size).context(TOO_LARGE)?;
        }
        match archive.index_for_name("content.xml") {
            Some(_) => Sheets::Ods(Ods::new(file).context(damaged)?),
            None => Sheets::Xlsx(Xlsx::new(file).context(damaged)?),
        }
    } else {
        Sheets::Xls(Xls::new(file).context("cannot read the workbook; has it a password?")?)
    };

    let mut text = Text::new();
    let mut sheets = Vec::new();
    for sheet in workbook.sheets_metadata().to_vec() {
        let name = sheet.name;
        let start = text.written;
        if sheet.typ != calamine::SheetType::WorkSheet {
            continue;
        }
        if let Sheets::Xlsx(workbook) = &mut workbook {
            let mut cells = workbook.worksheet_cells_reader(&name).context(damaged)?;
            while let Some((cell, style)) = cells.next_cell_with_style_id().context(damaged)? {
                let style = cells.styles().get(style);
                let format = style.and_then(|style| style.number_format.as_ref());
                let in_percent = format.is_some_and(|format| format.format_code.contains('%'));
                let value = cell.get_value().clone().into();
                text.cell(cell.get_position(), &value, in_percent)?;
            }
        } else {
            let range = workbook.worksheet_range(&name).context(damaged)?;
            let (top, left) = range.start().unwrap_or_default();
            for (row, column, value) in range.used_cells() {
                // The library gives no formats here, and 100% is the number 1.
                let in_percent = matches!(value, Data::Float(0.0..=1.0));
                text.cell((top + row as u32, left + column as u32), value, in_percent)?;
            }
        }
        text.last = None;
        sheets.push(Sheet {
            name,
            is_visible: sheet.visible == calamine::SheetVisible::Visible,
            bytes: start..text.written,
        });
    }
    text.out.flush()?;
    Ok(sheets)
}

struct Text {
    out: BufWriter<io::StdoutLock<'static>>,
    written: u64,
    /// The row and column of the sheet's last cell so far.
    last: Option<(u32, u32)>,
}

impl Text {
    fn new() -> Self {
        Self {
            out: BufWriter::with_capacity(1 << 16, io::stdout().lock()),
            written: 0,
            last: None,
        }
    }

    fn cell(
        &mut self,
        at @ (row, column): (u32, u32),
        value: &Data,
        in_percent: bool,
    ) -> anyhow::Result<()> {
        let value = match value {
            Data::Empty | Data::Error(_) => return Ok(()),
            Data::DateTime(date) if date.is_datetime() => {
                let (year, month, day, ..) = date.to_ymd_hms_milli();
                format!("{CONVERTED}{year:04}-{month:02}-{day:02}")
            }
            Data::DateTime(_) | Data::DateTimeIso(_) | Data::DurationIso(_) => {
                format!("{CONVERTED}{value}")
            }
            Data::Float(_) | Data::Int(_) if in_percent => format!("{CONVERTED}{value}"),
            other => other.to_string(),
        };
        ensure!(
            self.last < Some(at),
            "the workbook is damaged: its cells are out of order"
        );
        let (last_row, last_column) = self.last.replace(at).unwrap_or_default();
        let tabs = if row == last_row {
            column - last_column
        } else {
            column
        };
        let mut text = "\n".repeat((row - last_row) as usize) + &"\t".repeat(tabs as usize);
        text += &format!(
            "\"{}\"",
            value.replace(['\t', '\n', '\r'], " ").replace('"', "\"\"")
        );
        self.written += text.len() as u64;
        ensure!(self.written <= MAX_UNPACKED_BYTES, TOO_LARGE);
        Ok(self.out.write_all(text.as_bytes())?)
    }
}

//! `libraryd import`.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Context;
use encoding_rs::Encoding;

use super::{Error, Reader};
use crate::domain::NewBook;
use crate::settings::DatabaseArg;
use crate::store::{Arrival, Database, Intake};

/// How long a transaction goes on taking books. Each rewrites much of two indexes, so fewer are
/// quicker, but a running server's writes wait for it.
const TURN: Duration = Duration::from_millis(250);
/// The longest gap that is left for those writes.
const GAP: Duration = Duration::from_millis(100);
/// The file is read ahead of the database by up to `PARCELS` of `PARCEL_LEN` books.
const PARCELS: usize = 32;
const PARCEL_LEN: usize = 256;
const PROGRESS_EVERY: Duration = Duration::from_secs(2);

/// What to import, and where to.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A CSV or TSV file with a header row that names a title column
    file: PathBuf,
    /// The file's encoding, such as gbk or windows-1252, if it is not UTF-8 and has no byte-order mark
    #[arg(long, value_parser = encoding)]
    encoding: Option<&'static Encoding>,
    /// Print the books as understood, one JSON object a line, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    database: DatabaseArg,
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or(
        "unknown encoding; some names are utf-8, windows-1252, gbk, big5, shift_jis and euc-kr",
    )
}

/// Imports a file, or with `--dry-run` prints it.
pub fn run(args: Args) -> anyhow::Result<()> {
    let (reader, rows) = open(&args.file, args.encoding)
        .with_context(|| format!("nothing was imported from {}", args.file.display()))?;
    let (line, columns) = (reader.header_line(), Vec::from_iter(reader.columns()));
    report(format!("line {line} is the header; using {columns:?}"));
    let mut books = Books {
        reader,
        read: 0,
        skipped: 0,
        dropped: 0,
    };
    if args.dry_run {
        match print(&mut books) {
            // The reader of a pipe, such as `head`, has seen enough.
            Err(Error::Io(error)) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
            printed => printed?,
        }
        report(format!("dry run: books {}, {}", books.read, books.losses()));
    } else {
        let added = add(&mut books, rows, &args.database.database)?;
        let known = books.read - added;
        println!("added {added}, already known {known}, {}", books.losses());
    }
    Ok(())
}

/// Reads the file through once, so that a wrong encoding is found before any book is added.
/// Returns a reader at its start, and its number of rows.
fn open(path: &Path, encoding: Option<&'static Encoding>) -> Result<(Reader<File>, u64), Error> {
    let mut file = File::open(path)?;
    if file.rewind().is_err() {
        // A pipe can be read only once.
        let mut copy = tempfile::tempfile()?;
        io::copy(&mut file, &mut copy)?;
        file = copy;
        file.rewind()?;
    }
    let rows = Reader::new(&file, encoding)?.check()?;
    file.rewind()?;
    Ok((Reader::new(file, encoding)?, rows))
}

fn print(books: &mut Books) -> Result<(), Error> {
    let mut out = BufWriter::new(io::stdout().lock());
    while let Some(book) = books.next().transpose()? {
        serde_json::to_writer(&mut out, &book).map_err(io::Error::from)?;
        writeln!(out)?;
    }
    Ok(out.flush()?)
}

/// Returns how many books were new.
fn add(books: &mut Books, rows: u64, database: &Database) -> anyhow::Result<u64> {
    let mut store = database.open().context("cannot open the database")?;
    let (sender, parcels) = mpsc::sync_channel(PARCELS);
    thread::scope(|scope| {
        let reader = scope.spawn(move || send(books, rows, &sender));
        let mut intake = Intake::new(parcels);
        let mut added = 0;
        let add_all = || -> anyhow::Result<()> {
            while intake.refill() {
                added += store.add_for(TURN, &mut intake)? as u64;
                if intake.refill() {
                    store.give_way(GAP)?;
                }
            }
            Ok(reader.join().expect("reading ends")?)
        };
        add_all().with_context(|| {
            format!("stopped after adding {added} books; it is safe to import the file again")
        })?;
        Ok(added)
    })
}

/// Reads and prepares books until the file ends, or nobody takes them.
fn send(books: &mut Books, rows: u64, parcels: &SyncSender<Vec<Arrival>>) -> Result<(), Error> {
    let mut shown = Instant::now();
    loop {
        let parcel = books.take(PARCEL_LEN).map(|book| book.map(Arrival::from));
        let parcel = parcel.collect::<Result<Vec<_>, _>>()?;
        if parcel.is_empty() || parcels.send(parcel).is_err() {
            return Ok(());
        }
        if shown.elapsed() >= PROGRESS_EVERY {
            report(format!("{} of {rows} rows", books.read + books.skipped));
            shown = Instant::now();
        }
    }
}

/// A file's books. It reports and counts whatever else the file holds.
struct Books {
    reader: Reader<File>,
    read: u64,
    skipped: u64,
    dropped: usize,
}

impl Books {
    fn losses(&self) -> String {
        format!(
            "rows skipped {}, values dropped {}",
            self.skipped, self.dropped
        )
    }
}

impl Iterator for Books {
    type Item = Result<NewBook, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let entry = match self.reader.next()? {
                Ok(entry) => entry,
                Err(error) => return Some(Err(error)),
            };
            self.dropped += entry.dropped.len();
            for value in entry.dropped {
                report(format!("line {}: dropped {value}", entry.line));
            }
            match entry.book {
                Ok(book) => {
                    self.read += 1;
                    return Some(Ok(book));
                }
                Err(why) => {
                    self.skipped += 1;
                    report(format!("line {}: skipped the row: {why}", entry.line));
                }
            }
        }
    }
}

/// One write a line. A closed standard error, as after `2>&1 | head`, does not stop the import.
fn report(line: String) {
    _ = io::stderr().write_all((line + "\n").as_bytes());
}

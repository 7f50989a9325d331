//! The command, from its arguments to its last line of output.

use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::PathBuf;

use anyhow::Context;

use super::plan::{Plan, Rows};
use super::report::{Counts, say};
use super::sorted::{MAX_FILES, Sorted};
use super::{Error, Options, source, write};
use crate::domain::NewBook;
use crate::settings::DatabaseArg;
use crate::store::Database;

/// What to import, and where to.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A CSV or TSV file, or an .xlsx or .ods workbook, with a header row that names a title column
    file: PathBuf,
    #[command(flatten)]
    options: Options,
    /// The sheet to read, in a workbook with several lists of books
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// Where a row disagrees with its book in the catalogue, change the book
    #[arg(long)]
    update: bool,
    /// Print the books as understood, one JSON object a line, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    database: DatabaseArg,
}

/// Imports a file, or with `--dry-run` prints it.
pub fn run(args: Args) -> anyhow::Result<()> {
    // Five sorts can be under way. If the system refuses, only a file of many gigabytes notices.
    _ = rlimit::increase_nofile_limit(6 * MAX_FILES as u64);
    let nothing = || format!("nothing was imported from {}", args.file.display());
    let mut rows = read(&args).with_context(nothing)?;

    let database = &args.database.database;
    let cannot_open = || format!("cannot open {database} (LIBRARYD_DATABASE)");
    if args.dry_run {
        if let Some(mut store) = database.inspect().with_context(cannot_open)? {
            rows.add_catalogue(&mut store)?;
        }
        say(format!(
            "a dry run, so nothing is written to {}",
            name(database)
        ));
        let Plan { books, report, .. } = rows.plan(args.update, true)?;
        let (total, counts) = (books.len(), report.print()?);
        match print(books) {
            // The reader of a pipe, such as `head`, has seen enough.
            Err(Error::Io(error)) if error.kind() == ErrorKind::BrokenPipe => {}
            printed => printed?,
        }
        say(format!(
            "dry run: books {total}; an import would end with: {counts}"
        ));
        return Ok(());
    }

    let mut store = database.open().with_context(cannot_open)?;
    say(format!("writing to {}", name(database)));
    let on_wait = || say("waiting for another import to finish".into());
    let _lock = database.lock_imports(on_wait).with_context(nothing)?;
    rows.add_catalogue(&mut store).with_context(nothing)?;
    let Plan {
        books,
        edits,
        report,
        ..
    } = rows.plan(args.update, false).with_context(nothing)?;
    let mut counts = Counts {
        added: 0,
        updated: 0,
        ..report.print()?
    };
    write::edit(&mut store, edits, &mut counts)
        .and_then(|()| write::add(&mut store, books, &mut counts))
        .with_context(|| {
            let Counts { added, updated, .. } = counts;
            format!(
                "stopped after adding {added} books and updating {updated}; it is safe to import the file again"
            )
        })?;
    _ = writeln!(io::stdout(), "{counts}");
    Ok(())
}

fn read(args: &Args) -> Result<Rows, Error> {
    let (file, reader) = source::open(&args.file, args.sheet.as_deref(), &args.options)?;
    reader.describe().into_iter().for_each(say);
    Rows::read(reader).map_err(|error| source::explain(error, &file))
}

/// With the whole path, since a relative one names another file in each folder.
fn name(database: &Database) -> String {
    let path = database
        .path()
        .and_then(|path| std::path::absolute(path).ok());
    path.map_or_else(|| database.to_string(), |path| path.display().to_string())
}

fn print(books: Sorted<(u64, NewBook)>) -> Result<(), Error> {
    let mut out = BufWriter::new(io::stdout().lock());
    for book in books.finish()? {
        let (_, (_, book)) = book?;
        serde_json::to_writer(&mut out, &book).map_err(io::Error::from)?;
        writeln!(out)?;
    }
    Ok(out.flush()?)
}

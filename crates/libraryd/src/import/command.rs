//! The command, from its arguments to its last line of output.

use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::PathBuf;

use anyhow::Context;

use super::listing::Listing;
use super::plan::Plan;
use super::report::{Counts, Report, say};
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
    /// Read only this sheet of a workbook. Repeatable [default: every sheet that lists books]
    #[arg(long = "sheet", value_name = "NAME")]
    sheets: Vec<String>,
    /// Where a row disagrees with its book in the catalogue, change the book and print the change
    #[arg(long)]
    update: bool,
    /// Print the books as understood, one JSON object a line, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Print every remark, and not only the first few of each kind
    #[arg(long)]
    all_remarks: bool,
    #[command(flatten)]
    database: DatabaseArg,
}

/// Imports a file, or with `--dry-run` prints it.
pub fn run(args: Args) -> anyhow::Result<()> {
    // Six sorts can be under way. If the system refuses, only a file of many gigabytes notices.
    _ = rlimit::increase_nofile_limit(7 * MAX_FILES as u64);
    let nothing = || format!("nothing was imported from {}", args.file.display());
    let mut rows = Listing::new(Report::new(!args.all_remarks));
    source::read(&args.file, &args.sheets, &args.options, &mut rows).with_context(nothing)?;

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
        let total = books.len();
        let (_, counts) = report.print()?;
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
    let (lines, planned) = report.print()?;
    let mut counts = Counts {
        added: 0,
        updated: 0,
        ..planned
    };
    write::edit(&mut store, edits, &lines, &mut counts)
        .and_then(|()| write::add(&mut store, books, &lines, &mut counts))
        .with_context(|| {
            let Counts { added, updated, .. } = counts;
            format!(
                "stopped after adding {added} books and updating {updated}; it is safe to import the file again"
            )
        })?;
    _ = writeln!(io::stdout(), "{counts}");
    Ok(())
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

//! `libraryd export`: the catalogue as CSV that a spreadsheet opens safely, and that imports back.

use std::io::{self, ErrorKind, Seek, Write};

use anyhow::Context;

use crate::domain::Book;
use crate::import::escape;
use crate::settings::DatabaseArg;

/// What to export.
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    database: DatabaseArg,
}

/// Writes one snapshot of the catalogue to standard output.
pub fn run(args: Args) -> anyhow::Result<()> {
    let database = &args.database.database;
    let mut store = database
        .existing()
        .with_context(|| format!("cannot open {database} (LIBRARYD_DATABASE)"))?;
    // By way of a file, so that a slow reader does not keep the snapshot open.
    let mut file = tempfile::tempfile().context("cannot make a temporary file")?;
    // Without a byte-order mark, Excel does not read the text as UTF-8.
    file.write_all("\u{feff}title,author,isbn,year,copies,verbatim\n".as_bytes())?;
    // Quotes keep a cell whole also in a spreadsheet that splits at semicolons.
    let mut csv = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::NonNumeric)
        .from_writer(&file);
    store
        .read(|tx| tx.for_each_book(|_| true, |book| anyhow::Ok(csv.write_record(cells(book))?)))?;
    csv.flush()?;

    (&file).rewind()?;
    let mut out = io::stdout().lock();
    match io::copy(&mut &file, &mut out).and_then(|_| out.flush()) {
        // The reader of a pipe, such as `head`, has seen enough.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

fn cells(book: Book) -> [String; 6] {
    let isbn = book.isbn.map(|isbn| {
        // With a hyphen, a spreadsheet does not take it for a number and round it.
        let mut digits = isbn.to_string();
        digits.insert(3, '-');
        digits
    });
    let year = book.year.map(|year| match year {
        // A minus sign starts a formula.
        ..0 => format!("{} BC", -year),
        _ => year.to_string(),
    });
    [
        escape(&book.title),
        escape(&book.author.unwrap_or_default()),
        isbn.unwrap_or_default(),
        year.unwrap_or_default(),
        book.copies.to_string(),
        "yes".into(),
    ]
}

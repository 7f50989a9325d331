//! Opens what is to be imported: a text file, a pipe, or the right sheets of a workbook.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Take};
use std::path::Path;

use encoding_rs::UTF_8;

use super::columns::Header;
use super::listing::Listing;
use super::names::is_about_books_not_held;
use super::report::say;
use super::workbook::{self, Sheet};
use super::{Error, Options, Reader};

/// How much of a file is looked at to say why it is not UTF-8.
const SAMPLE_BYTES: u64 = 16 << 20;

/// Adds the file's rows to `listing`. Of a workbook, those of the `wanted` sheets, if any are.
pub(super) fn read(
    path: &Path,
    wanted: &[String],
    options: &Options,
    listing: &mut Listing,
) -> Result<(), Error> {
    let mut file = File::open(path)?;
    if file.rewind().is_err() {
        // A pipe can be read only once.
        let mut copy = tempfile::tempfile().map_err(Error::Temporary)?;
        io::copy(&mut file, &mut copy).map_err(Error::Temporary)?;
        file = copy;
    }
    if workbook::is_one(&start(&file, 8)?) {
        file.rewind()?;
        let (text, sheets) = workbook::read(file)?;
        for sheet in choose(&text, &sheets, wanted, options)? {
            say(format!("reading the sheet {:?}", sheet.name));
            listing.read(Some(&sheet.name), open(&text, sheet, options)?)?;
        }
        return Ok(());
    }
    if !wanted.is_empty() {
        return Err(Error::Workbook(
            "--sheet is for workbooks, and this is a text file".into(),
        ));
    }
    file.rewind()?;
    Reader::new(file.try_clone()?, options)
        .and_then(|reader| listing.read(None, reader))
        .map_err(|error| explain(error, &file))
}

fn open(text: &File, sheet: &Sheet, options: &Options) -> Result<Reader<Take<File>>, Error> {
    let mut text = text.try_clone()?;
    text.seek(SeekFrom::Start(sheet.bytes.start))?;
    Reader::of_sheet(text.take(sheet.bytes.end - sheet.bytes.start), options)
}

/// The sheets that were asked for, or else those that are lists of books and not hidden.
fn choose<'a>(
    text: &File,
    sheets: &'a [Sheet],
    wanted: &[String],
    options: &Options,
) -> Result<Vec<&'a Sheet>, Error> {
    let names = |sheets: &[&Sheet]| Vec::from_iter(sheets.iter().map(|sheet| sheet.name.clone()));
    let filled = Vec::from_iter(sheets.iter().filter(|sheet| !sheet.bytes.is_empty()));
    let is_called = |sheet: &Sheet, name: &String| sheet.name.to_lowercase() == name.to_lowercase();
    let is_missing = |name: &&String| !filled.iter().any(|sheet| is_called(sheet, name));
    if let Some(name) = wanted.iter().find(is_missing) {
        return Err(Error::Workbook(format!(
            "no sheet is called {name:?}; there are {:?}",
            names(&filled)
        )));
    }
    // A list that lacks a column of `--column` gets that error, and is not passed over.
    let is_list = |sheet: &Sheet| {
        [options, &Options::default()].iter().any(|options| {
            matches!(
                open(text, sheet, options),
                Ok(_) | Err(Error::TwoHeaders(..) | Error::TwoCounts(..) | Error::TwoTitles(_))
            )
        })
    };
    let (mut chosen, mut others): (Vec<_>, Vec<_>) =
        filled.into_iter().partition(|sheet| match wanted {
            [] => sheet.is_visible && is_list(sheet),
            names => names.iter().any(|name| is_called(sheet, name)),
        });
    if chosen.is_empty() {
        // Reading it says what is wrong.
        chosen.push(*others.first().ok_or(Error::Empty)?);
        others.remove(0);
    }
    // Beside the stock, a workbook may have a sheet of who has borrowed which title, or of notes.
    let headers = chosen
        .iter()
        .filter_map(|sheet| open(text, sheet, options).ok());
    let headers = Vec::from_iter(headers.map(Reader::into_header));
    let are_alike = headers
        .windows(2)
        .all(|pair| pair[0].names == pair[1].names);
    let is_doubtful = !are_alike && headers.iter().any(Header::may_not_be_stock)
        || chosen.len() > 1
            && chosen
                .iter()
                .any(|sheet| is_about_books_not_held(&sheet.name));
    if wanted.is_empty() && is_doubtful {
        return Err(Error::Workbook(format!(
            "the sheets {:?} have titles, but one may list loans, notes or books that are not held; name each list of books with --sheet NAME",
            names(&chosen)
        )));
    }
    if !others.is_empty() {
        say(format!("ignored sheets: {:?}", names(&others)));
    }
    Ok(chosen)
}

/// Tells a UTF-8 file with a damaged line from a file in another encoding. To advise `--encoding`
/// for the first would garble all of its other accents.
fn explain(error: Error, file: &File) -> Error {
    let Error::Encoding { line, encoding } = error else {
        return error;
    };
    let mut good = 0;
    let mut bad = 0;
    for chunk in start(file, SAMPLE_BYTES).unwrap_or_default().utf8_chunks() {
        good += chunk.valid().chars().filter(|c| !c.is_ascii()).count();
        bad += usize::from(!chunk.invalid().is_empty());
    }
    if encoding == UTF_8 && good >= bad.max(1) {
        return Error::Damaged { line };
    }
    error
}

fn start(mut file: &File, len: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(len).read_to_end(&mut bytes)?;
    Ok(bytes)
}

//! Opens what is to be imported: a text file, a pipe, or the right sheet of a workbook.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Take};
use std::path::Path;

use encoding_rs::UTF_8;

use super::report::say;
use super::workbook::{self, Sheet};
use super::{Error, Options, Reader};

/// How much of a file is looked at to say why it is not UTF-8.
const SAMPLE_BYTES: u64 = 16 << 20;

/// The text, and a reader that has found its header.
pub(super) fn open(
    path: &Path,
    sheet: Option<&str>,
    options: &Options,
) -> Result<(File, Reader<Take<File>>), Error> {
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
        let reader = choose(&text, &sheets, sheet, options)?;
        return Ok((text, reader));
    }
    if sheet.is_some() {
        return Err(Error::Workbook(
            "--sheet is for workbooks, and this is a text file".into(),
        ));
    }
    file.rewind()?;
    let reader = Reader::new(file.try_clone()?.take(u64::MAX), options);
    let reader = reader.map_err(|error| explain(error, &file))?;
    Ok((file, reader))
}

/// The sheet that was asked for, or else the only one that is a list of books.
fn choose(
    text: &File,
    sheets: &[Sheet],
    wanted: Option<&str>,
    options: &Options,
) -> Result<Reader<Take<File>>, Error> {
    let open = |sheet: &Sheet| {
        let mut text = text.try_clone()?;
        text.seek(SeekFrom::Start(sheet.bytes.start))?;
        Reader::of_sheet(text.take(sheet.bytes.end - sheet.bytes.start), options)
    };
    let names = |sheets: &[&Sheet]| Vec::from_iter(sheets.iter().map(|sheet| sheet.name.clone()));
    let filled = Vec::from_iter(sheets.iter().filter(|sheet| !sheet.bytes.is_empty()));
    let chosen = if let Some(wanted) = wanted {
        let named = sheets
            .iter()
            .find(|sheet| sheet.name.to_lowercase() == wanted.to_lowercase());
        named.ok_or_else(|| {
            Error::Workbook(format!(
                "no sheet is called {wanted:?}; there are {:?}",
                names(&filled)
            ))
        })?
    } else {
        let is_list = |sheet: &&Sheet| {
            matches!(
                open(sheet),
                Ok(_) | Err(Error::TwoHeaders(..) | Error::TwoCounts(..) | Error::TwoTitles(_))
            )
        };
        match Vec::from_iter(filled.iter().copied().filter(is_list))[..] {
            [only] => only,
            [] => *filled.first().ok_or(Error::Empty)?,
            ref several => {
                return Err(Error::Workbook(format!(
                    "the sheets {:?} each list books; import one at a time, with --sheet NAME",
                    names(several)
                )));
            }
        }
    };
    say(format!("reading the sheet {:?}", chosen.name));
    let others = Vec::from_iter(filled.into_iter().filter(|sheet| sheet.name != chosen.name));
    if !others.is_empty() {
        say(format!("ignored sheets: {:?}", names(&others)));
    }
    open(chosen)
}

/// Tells a UTF-8 file with a damaged line from a file in another encoding. To advise `--encoding`
/// for the first would garble all of its other accents.
pub(super) fn explain(error: Error, file: &File) -> Error {
    let Error::Encoding { line, encoding } = error else {
        return error;
    };
    let (mut good, mut bad) = (0, 0);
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

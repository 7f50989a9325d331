//! Carries out a plan, in transactions short enough for a running server to write between them.

use std::time::{Duration, Instant};

use super::Error;
use super::report::{Counts, Lines, Progress, say};
use super::sorted::Sorted;
use crate::domain::{Book, NewBook};
use crate::store::Store;

/// How long a transaction goes on adding books.
const TURN: Duration = Duration::from_millis(250);
/// The longest gap that is left for other writers.
const GAP: Duration = Duration::from_millis(100);
/// The most text in a batch, which keeps it quick and small however long the titles are.
const BATCH_BYTES: usize = 1 << 20;
const EDITS_AT_ONCE: usize = 1_000;

/// Adds the books, and counts in `counts.added` those that are committed.
pub(super) fn add(
    store: &mut Store,
    books: Sorted<(u64, NewBook)>,
    names: &Lines,
    counts: &mut Counts,
) -> anyhow::Result<()> {
    let total = books.len();
    let mut progress = Progress::new();
    let mut books = books.finish()?.peekable();
    while books.peek().is_some() {
        let (added, refused) = store.write(|tx| {
            tx.use_large_cache()?;
            let began = Instant::now();
            let mut added = 0;
            let mut refused = Vec::new();
            while books.peek().is_some() && (added == 0 || began.elapsed() < TURN) {
                let size = |(_, book): &(u64, NewBook)| text_len(&book.title, &book.author);
                let batch = batch(&mut books, tx.room_in_block()?, size)?;
                let (lines, batch): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
                let left_out = tx.add_books(&batch)?;
                added += batch.len() - left_out.len();
                refused.extend(left_out.into_iter().map(|position| lines[position]));
            }
            anyhow::Ok((added, refused))
        })?;
        counts.added += added as u64;
        counts.known += refused.len() as u64;
        refused
            .into_iter()
            .for_each(|line| overtaken(&names.name(line), counts));
        progress.show(format_args!("added {} of {total} books", counts.added));
        store.give_way(GAP)?;
    }
    Ok(())
}

/// Edits the books, and counts in `counts.updated` those that are committed.
pub(super) fn edit(
    store: &mut Store,
    edits: Sorted<(u64, Book, Book)>,
    names: &Lines,
    counts: &mut Counts,
) -> anyhow::Result<()> {
    let total = edits.len();
    let mut progress = Progress::new();
    let mut edits = edits.finish()?.peekable();
    let mut gave_way = Instant::now();
    while edits.peek().is_some() {
        let size = |(.., new): &(u64, Book, Book)| text_len(&new.title, &new.author);
        let batch = batch(&mut edits, EDITS_AT_ONCE, size)?.into_iter();
        let (lines, batch): (Vec<_>, Vec<_>) =
            batch.map(|(line, old, new)| (line, (old, new))).unzip();
        let left = store.write(|tx| tx.edit_books(&batch))?;
        counts.updated += (batch.len() - left.len()) as u64;
        left.into_iter()
            .for_each(|position| overtaken(&names.name(lines[position]), counts));
        progress.show(format_args!("updated {} of {total} books", counts.updated));
        if gave_way.elapsed() >= TURN {
            store.give_way(GAP)?;
            gave_way = Instant::now();
        }
    }
    Ok(())
}

/// The next records: `limit` of them, unless they end or reach [`BATCH_BYTES`] first.
fn batch<T>(
    records: &mut impl Iterator<Item = Result<(u64, T), Error>>,
    limit: usize,
    size: impl Fn(&T) -> usize,
) -> Result<Vec<T>, Error> {
    let mut batch = Vec::new();
    let mut bytes = 0;
    while batch.len() < limit
        && bytes < BATCH_BYTES
        && let Some((_, record)) = records.next().transpose()?
    {
        bytes += size(&record);
        batch.push(record);
    }
    Ok(batch)
}

fn text_len(title: &str, author: &Option<String>) -> usize {
    title.len() + author.as_ref().map_or(0, String::len)
}

fn overtaken(line: &str, counts: &mut Counts) {
    counts.differing += 1;
    say(format!(
        "{line}: not applied, because someone added or changed its book meanwhile; import the file again"
    ));
}

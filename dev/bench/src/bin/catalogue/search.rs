//! Ranked search against a `LIKE` scan, query by query.

use std::collections::BTreeMap;

use anyhow::ensure;
use libraryd::domain::{Paging, Query};
use libraryd::store::Database;

use crate::data::Catalogue;
use crate::peer::Peer;
use crate::setup::Setup;
use crate::times::Times;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How many searches to time
    #[arg(long, default_value_t = 240)]
    searches: usize,
    /// Picks the searches
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub(crate) fn run(setup: &Setup, args: &Args) -> anyhow::Result<()> {
    let database = setup.database("libraryd");
    let parsed: Database = database.parse().map_err(anyhow::Error::msg)?;
    let mut store = parsed.open()?;
    let any = store.search(&Query::parse("")?, Paging::default())?.total > 0;
    ensure!(any, "first run the `import` benchmark at this size");
    let mut peer = Peer::connect(setup, &setup.fresh_database("scanned")?)?;
    peer.prepare_scan(&mut Peer::connect(setup, &database)?)?;
    peer.scan(&Query::parse("warm")?)?;
    setup.warm()?;

    let mut kinds = BTreeMap::<_, [Times; 2]>::new();
    let mut all = <[Times; 2]>::default();
    let mut capped = 0;
    for search in Catalogue::new(setup.books).searches(args.searches, args.seed) {
        let query = Query::parse(&search.q)?;
        let [ours, scan] = kinds.entry(search.kind).or_default();
        let page = all[0].time(|| ours.time(|| store.search(&query, Paging::default())))?;
        let scanned = all[1].time(|| scan.time(|| peer.scan(&query)))?;
        let same = page.items.iter().map(|book| book.id).eq(scanned);
        ensure!(same, "the answers to {:?} differ", search.q);
        capped += usize::from(page.total_capped);
    }

    println!(
        "{capped} of {} searches have over 10,000 matches",
        args.searches
    );
    println!("| Search | p50 ms | p95 ms | Worst ms | Scan p50 ms | Scan p95 ms | p95 ratio |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    for (kind, [mut ours, mut scan]) in kinds.into_iter().chain([("all", all)]) {
        println!(
            "| {kind} | {:.2} | {:.2} | {:.2} | {:.1} | {:.1} | {:.1} |",
            ours.ms(50),
            ours.ms(95),
            ours.ms(100),
            scan.ms(50),
            scan.ms(95),
            scan.ms(95) / ours.ms(95),
        );
    }
    Ok(())
}

//! The instructions that each contestant adds to a request, on all threads, as valgrind counts them.
//!
//! Unlike a time, the count hardly depends on the machine or on what else it does.

use std::any::type_name_of_val;
use std::env;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use axum::body::Body;
use futures_util::future::try_join_all;
use http::Request;
use pico_args::Arguments;
use sluicegate_bench::{Table, figure, no_more};
use tokio::runtime::Builder;
use tower::ServiceExt;

use crate::books::{self, EMPTY_LAYER, INLINE, KEYED, OURS, PEER, Service};

pub(crate) const SEND: &str = "send-requests";

const WORKERS: usize = 2;
const CALLERS: u32 = 64;
/// Each caller sends so many requests in one run, and then in another. The difference leaves out the start.
const REQUESTS: [u32; 2] = [50, 850];
/// The ids that are asked for. There is one for each key, and so few stay in SQLite's cache.
const IDS: std::ops::Range<u32> = 1000..2000;

pub(crate) fn measure(mut arguments: Arguments) -> Result<()> {
    let plain: Option<f64> = arguments.opt_value_from_str("--plain")?;
    let keyed: Option<f64> = arguments.opt_value_from_str("--keyed")?;
    no_more(arguments)?;
    let (_folder, file) = books::create()?;
    let each = |who| {
        let [few, many] = REQUESTS.map(|requests| count(who, requests, &file));
        anyhow::Ok((many? - few?) / f64::from(CALLERS * (REQUESTS[1] - REQUESTS[0])))
    };
    let floor = each(INLINE)?;
    let mut table = Table::new(["Blocking work on", "Instructions added"]);
    let mut risen = Vec::new();
    for (who, expected) in [
        (OURS, plain),
        (KEYED, keyed),
        (PEER, None),
        (EMPTY_LAYER, None),
    ] {
        let added = each(who)? - floor;
        table.row([who, &figure(added)]);
        risen.extend(expected.filter(|it| added > 1.1 * it).map(|_| who));
    }
    println!("{table}\nWith no pool, a request takes {}.", figure(floor));
    ensure!(
        risen.is_empty(),
        "over a tenth more than expected: {risen:?}"
    );
    Ok(())
}

fn count(who: &str, requests: u32, file: &str) -> Result<f64> {
    let output = Command::new("valgrind")
        .arg("--tool=callgrind")
        // Building the pool calibrates its clock, which takes a different number of turns each time.
        .arg(format!("--zero-before={}", type_name_of_val(&call_router)))
        .arg(format!("--callgrind-out-file={file}.out"))
        .arg(env::current_exe()?)
        .args([SEND, who, &requests.to_string(), file])
        .output()
        .context("could not start valgrind")?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let report = std::fs::read_to_string(format!("{file}.out"))?;
    let total = report.lines().find_map(|it| it.strip_prefix("totals: "));
    Ok(total.context("valgrind wrote no total")?.parse()?)
}

pub(crate) fn send(mut arguments: Arguments) -> Result<()> {
    let who: String = arguments.free_from_str()?;
    let requests: u32 = arguments.free_from_str()?;
    let file = arguments.free_from_str::<String>()?.leak();
    let service = Service::new(&who, Some(WORKERS), file, Builder::new_current_thread())?;
    call_router(&service, requests)
}

/// Calls it directly, with no sockets. Counting begins here, so valgrind must find it by name.
#[inline(never)]
fn call_router(service: &Service, requests: u32) -> Result<()> {
    let caller = |seed| {
        let app = service.app.clone();
        let mut rng = fastrand::Rng::with_seed(u64::from(seed));
        service.runtime.spawn(async move {
            for _ in 0..requests {
                let request =
                    Request::get(format!("/books/{}", rng.u32(IDS))).body(Body::empty())?;
                let response = app.clone().oneshot(request).await?;
                ensure!(response.status().is_success(), "{response:?}");
            }
            Ok(())
        })
    };
    let callers = try_join_all((0..CALLERS).map(caller));
    service.runtime.block_on(callers)?.into_iter().collect()
}

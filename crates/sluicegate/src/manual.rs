//! The manual: a page for each subject.
//!
//! | Page | Subject |
//! |---|---|
//! | [Tasks](tasks) | submitting, results, cancelling, batches, hooks, context, worker state |
//! | [The limiter](limiter) | the same admission for async work, and for closures that borrow |
//! | [Overload](overload) | admission, proxies, deadlines, requests, HTTP, and the ways to answer a refusal |
//! | [Fairness](fairness) | keys, priorities and order |
//! | [Sizing](sizing), [threads] | when to choose threads, capacity and policy; how a pool sizes itself |
//! | [Integrations](integrations) | tokio, gRPC, actix-web, metrics libraries, errors, settings from a file |
//! | [Shutdown](shutdown) | closing, draining and the report |
//! | [Scheduling](scheduling), [fork/join](fork_join) | timers, recursive work |
//! | [Observability](observability) | metrics, alerts, logs and the live page |
//! | [Troubleshooting](troubleshooting) | symptoms and their causes |
//! | [Migrating](migrating) | from `spawn_blocking`, rayon or Java's executors |
//! | [Promises](promises) | exactly what holds |
//!
//! # Outside this manual
//!
//! | What | Where |
//! |---|---|
//! | A whole axum server, and one that many tenants share | `examples/axum.rs` and `examples/tenants` in this crate's source |
//! | Alert rules | `prometheus/alerts.yml` in this crate's source |
//! | A limiter on PostgreSQL, and spilling to a durable queue | `examples` in the source repository |
//! | Figures, and the benchmarks that give them | `docs` and `dev/bench` in the source repository |

// The pages are those of the repository's `docs`, where they link to each other's files. Of two
// definitions of a link the first counts, so `links.md` points them at these modules instead.
macro_rules! pages {
    ($($name:ident: $file:literal,)*) => {$(
        #[doc = concat!(include_str!("../manual/links.md"), include_str!(concat!("../manual/", $file)))]
        pub mod $name {}
    )*};
}

pages! {
    tasks: "tasks.md",
    limiter: "limiter.md",
    sizing: "sizing.md",
    threads: "threads.md",
    overload: "overload.md",
    fairness: "fairness.md",
    integrations: "integrations.md",
    shutdown: "shutdown.md",
    scheduling: "scheduling.md",
    fork_join: "fork-join.md",
    observability: "observability.md",
    troubleshooting: "troubleshooting.md",
    migrating: "migrating.md",
}

pub mod promises {
    #![doc = include_str!("promises.md")]

    #[allow(unused_imports, reason = "its links use them")]
    use crate::*;
}

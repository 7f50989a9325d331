//! The server's process, from outside and from inside. Being apart, its CPU time is its own.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, process, thread};

use anyhow::{Context, Result};
use axum::Router;
use nix::sys::resource::{UsageWho, getrusage};
use pico_args::Arguments;
use sluicegate_bench::{Filter, no_more, process_cpu};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

/// This program, running as a server until it is dropped.
pub(crate) struct Server {
    child: Child,
    pub(crate) address: SocketAddr,
}

/// What a server has used since it started, on all of its threads.
pub(crate) struct Usage {
    pub(crate) cpu: Duration,
    pub(crate) context_switches: u64,
}

impl Server {
    pub(crate) fn start(arguments: &[&str]) -> Result<Self> {
        let mut child = Command::new(env::current_exe()?)
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let address = read_line(&mut child)?.parse()?;
        Ok(Self { child, address })
    }

    pub(crate) fn usage(&mut self) -> Result<Usage> {
        writeln!(self.child.stdin.as_mut().context("no pipe")?)?;
        let line = read_line(&mut self.child)?;
        let (nanos, switches) = line.split_once(' ').context("not two numbers")?;
        Ok(Usage {
            cpu: Duration::from_nanos(nanos.parse()?),
            context_switches: switches.parse()?,
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // This closes its input first, which ends it.
        _ = self.child.wait();
    }
}

/// The server never writes more than was asked for, so the buffer takes nothing beyond the line.
fn read_line(child: &mut Child) -> Result<String> {
    let mut lines = BufReader::new(child.stdout.as_mut().context("no pipe")?).lines();
    Ok(lines.next().context("the server has ended")??)
}

/// Prints its address, and then its [`Usage`] for each line of input. It exits when the input ends,
/// and so never outlives its parent.
pub(crate) fn serve(runtime: &Runtime, app: Router) -> Result<()> {
    let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
    println!("{}", listener.local_addr()?);
    thread::spawn(|| {
        for _ in io::stdin().lines().map_while(Result::ok) {
            let usage = getrusage(UsageWho::RUSAGE_SELF).expect("a process may ask about itself");
            let switches =
                usage.voluntary_context_switches() + usage.involuntary_context_switches();
            println!("{} {switches}", process_cpu().as_nanos());
        }
        process::exit(0);
    });
    Ok(runtime.block_on(axum::serve(listener, app).into_future())?)
}

/// Those of `all` that `--pools` selects. Call it once every other option has been read.
pub(crate) fn contestants(
    mut arguments: Arguments,
    all: &[&'static str],
) -> Result<Vec<&'static str>> {
    let pools = Filter::from_option(&mut arguments, "--pools")?;
    pools.check("contestant", all)?;
    no_more(arguments)?;
    Ok(all.iter().copied().filter(|it| pools.passes(it)).collect())
}

//! Work that is no model: password hashes, and transactions in PostgreSQL.

use std::hint::black_box;
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use argon2::{Algorithm, Argon2, Params, Version};
use postgres::{Client, NoTls};
use sluicegate_bench::cluster::Cluster;
use sluicegate_bench::median;

use crate::trial::Job;

/// The size of the connection pool for [`Database::light_query`].
pub(crate) const CONNECTIONS: usize = 16;

/// The median time of `work` on one thread.
pub(crate) fn time_alone(mut work: impl FnMut()) -> Duration {
    let mut time = |_| {
        let start = Instant::now();
        work();
        start.elapsed().as_secs_f64()
    };
    Duration::from_secs_f64(median(&mut (0..51).map(&mut time).collect::<Vec<_>>()))
}

/// Argon2id over 1 MiB: far less than a real login uses, so that a trial has thousands of hashes.
pub(crate) fn hash() {
    let params = Params::new(1024, 10, 1, None).expect("the parameters are valid");
    let mut hash = [0; 32];
    Argon2::new(Algorithm::Argon2id, Version::V0x13, params)
        .hash_password_into(black_box(b"a password"), b"a long enough salt", &mut hash)
        .expect("the lengths are valid");
    black_box(hash);
}

/// A scratch PostgreSQL server with a table of accounts.
pub(crate) struct Database(Cluster);

impl Database {
    pub(crate) fn start() -> Result<Self> {
        let cluster = Cluster::new();
        cluster.configure("max_connections = 600\nshared_buffers = 128MB");
        cluster.stop();
        cluster.start();
        let database = Self(cluster);
        database.connect()?.batch_execute(
            "CREATE TABLE accounts AS SELECT id, id % 100 AS balance FROM generate_series(0, 199999) id;
             CREATE TABLE branches AS SELECT id, 0::bigint AS total FROM generate_series(0, 9) id;
             ALTER TABLE accounts ADD PRIMARY KEY (id);
             ALTER TABLE branches ADD PRIMARY KEY (id)",
        )?;
        // Now, or the server would do them during the first trial.
        for chore in ["VACUUM ANALYZE", "CHECKPOINT"] {
            database.connect()?.batch_execute(chore)?;
        }
        Ok(database)
    }

    pub(crate) fn connect(&self) -> Result<Client, postgres::Error> {
        Client::connect(&self.0.url(), NoTls)
    }

    /// A look-up that waits 20 ms in the server, as for a disk or a network, on a pooled connection.
    pub(crate) fn light_query(&self) -> Result<impl Fn() -> bool + use<>> {
        let clients = (0..CONNECTIONS).map(|_| self.connect());
        let idle = Mutex::new(clients.collect::<Result<Vec<_>, _>>()?);
        let returned = Condvar::new();
        Ok(move || {
            let free = returned.wait_while(idle.lock().unwrap(), |it| it.is_empty());
            let mut client = free.unwrap().pop().expect("one is free");
            let query = "SELECT balance, pg_sleep(0.02) FROM accounts WHERE id = 7";
            let succeeded = client.simple_query(query).is_ok();
            idle.lock().unwrap().push(client);
            returned.notify_one();
            succeeded
        })
    }

    /// Runs [`transaction`] on an idle connection, or on a new one.
    pub(crate) fn job(self: &Arc<Self>) -> Job {
        let database = self.clone();
        let idle = Mutex::new(Vec::new());
        Arc::new(move |_, _| {
            let reused = idle.lock().unwrap().pop();
            let Ok(mut client) = reused.map_or_else(|| database.connect(), Ok) else {
                return false;
            };
            let succeeded = transaction(&mut client).is_ok();
            idle.lock().unwrap().push(client);
            succeeded
        })
    }
}

/// Sums 20,000 accounts, and adds the sum to one of ten rows for which transactions contend.
pub(crate) fn transaction(client: &mut Client) -> Result<(), postgres::Error> {
    let branch = fastrand::i32(0..10);
    let mut transaction = client.transaction()?;
    let sum = "SELECT sum(balance) FROM accounts WHERE id >= $1 AND id < $1 + 20000";
    let sum: i64 = transaction.query_one(sum, &[&(branch * 20_000)])?.get(0);
    transaction.execute(
        "UPDATE branches SET total = total + $1 WHERE id = $2",
        &[&sum, &branch],
    )?;
    transaction.commit()
}

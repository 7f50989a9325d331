//! The files, databases and binary that a run uses.

use std::fs;
use std::io::Read;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, ensure};

use crate::data::Catalogue;

#[derive(clap::Args)]
pub(crate) struct Setup {
    /// Rows in the generated catalogue
    #[arg(long, global = true, default_value_t = 100_000)]
    pub(crate) books: u64,
    /// Use this PostgreSQL server instead of SQLite: a URL without a database, such as
    /// postgres://postgres@127.0.0.1:5432. Databases named bench_* are created and dropped there
    #[arg(long, global = true)]
    pub(crate) postgres: Option<String>,
    /// Run libraryd on these CPUs, as `taskset -c` lists them, to keep it apart from the client
    #[arg(long, global = true)]
    server_cpus: Option<String>,
    /// Where generated files are kept between runs
    #[arg(long, global = true, default_value = "target/catalogue")]
    pub(crate) dir: PathBuf,
}

impl Setup {
    /// The generated catalogue's file, written at first use.
    pub(crate) fn csv(&self) -> anyhow::Result<PathBuf> {
        let path = self.dir.join(format!("{}.csv", self.books));
        if !path.exists() {
            fs::create_dir_all(&self.dir)?;
            let partial = path.with_extension("partial");
            Catalogue::new(self.books).write_csv(&partial)?;
            fs::rename(partial, &path)?;
        }
        Ok(path)
    }

    /// The path or URL of the database that has this role.
    pub(crate) fn database(&self, role: &str) -> String {
        let name = self.name(role);
        match &self.postgres {
            Some(server) => format!("{server}/{name}"),
            None => format!("{}/{name}.db", self.dir.display()),
        }
    }

    /// Like [`Self::database`], but empties it first.
    pub(crate) fn fresh_database(&self, role: &str) -> anyhow::Result<String> {
        let database = self.database(role);
        if let Some(server) = &self.postgres {
            let mut admin =
                postgres::Client::connect(&format!("{server}/postgres"), postgres::NoTls)?;
            admin.batch_execute(&format!("DROP DATABASE IF EXISTS {}", self.name(role)))?;
            admin.batch_execute(&format!("CREATE DATABASE {}", self.name(role)))?;
            admin.batch_execute("CHECKPOINT")?;
        } else {
            for suffix in ["", "-wal", "-shm"] {
                let path = format!("{database}{suffix}");
                if fs::exists(&path)? {
                    fs::remove_file(path)?;
                }
            }
        }
        Ok(database)
    }

    /// Reads the imported catalogue into the system's cache, so that no run times the disk's reads.
    pub(crate) fn warm(&self) -> anyhow::Result<()> {
        let database = self.database("libraryd");
        if self.postgres.is_some() {
            postgres::Client::connect(&database, postgres::NoTls)?.batch_execute(
                "CREATE EXTENSION IF NOT EXISTS pg_prewarm;
                 SELECT pg_prewarm(oid, 'read') FROM pg_class WHERE relkind IN ('r', 'i', 't')",
            )?;
        } else {
            let mut file = fs::File::open(database).context("first run `import` at this size")?;
            while file.read(&mut [0; 1 << 16])? > 0 {}
        }
        Ok(())
    }

    /// The `libraryd` that was built beside this program, set to use the imported catalogue.
    pub(crate) fn libraryd(&self) -> anyhow::Result<Command> {
        let binary = std::env::current_exe()?.with_file_name("libraryd");
        ensure!(
            binary.exists(),
            "first run: cargo build --release -p libraryd"
        );
        let mut command = Command::new(&binary);
        if let Some(cpus) = &self.server_cpus {
            command = Command::new("taskset");
            command.args(["-c", cpus]).arg(binary);
        }
        command.env("LIBRARYD_DATABASE", self.database("libraryd"));
        Ok(command)
    }

    fn name(&self, role: &str) -> String {
        format!("bench_{role}_{}", self.books)
    }
}

/// A figure of a process's memory, such as `VmRSS`, in MB. Linux only.
pub(crate) fn megabytes(pid: u32, figure: &str) -> anyhow::Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let line = status.lines().find(|line| line.starts_with(figure));
    let kilobytes = line.and_then(|line| line.split_whitespace().nth(1));
    Ok(kilobytes.context("the process has ended")?.parse::<f64>()? * 1024.0 / 1e6)
}

//! Throwaway databases and servers.

mod cluster;
mod database;

pub(crate) use database::TestDatabase;

/// Makes a test for each store from each `fn(&TestDatabase)`.
macro_rules! on_both_stores {
    ($($test:ident),* $(,)?) => {
        mod sqlite {$(
            #[test]
            fn $test() {
                super::$test(&$crate::support::TestDatabase::sqlite());
            }
        )*}

        mod postgres {$(
            #[test]
            #[ignore = "needs PostgreSQL's initdb and pg_ctl"]
            fn $test() {
                super::$test(&$crate::support::TestDatabase::postgres());
            }
        )*}
    };
}
pub(crate) use on_both_stores;

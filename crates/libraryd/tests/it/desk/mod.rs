//! The librarian's page, in a real browser.

pub(crate) mod browser;
mod classes;
mod jobs;
mod lending;
mod privacy;
mod proxy;
mod random;
mod troubles;

use crate::support::{Server, TOKEN, TestDatabase};
use browser::{Browser, Engine};
use proxy::Proxy;

/// Makes three tests from each `fn(Setup)`: in Chromium on each store, and in Firefox.
macro_rules! on_each_setup {
    ($($test:ident),* $(,)?) => {
        on_each_setup!(@chromium, Chromium, sqlite, "needs chromium and chromedriver", $($test)*);
        on_each_setup!(@postgres, Chromium, postgres, "needs chromium, chromedriver and PostgreSQL", $($test)*);
        on_each_setup!(@firefox, Firefox, sqlite, "needs firefox and geckodriver", $($test)*);
    };
    (@$name:ident, $engine:ident, $store:ident, $needs:literal, $($test:ident)*) => {
        mod $name {$(
            #[test]
            #[ignore = $needs]
            fn $test() {
                super::$test($crate::desk::Setup {
                    engine: $crate::desk::Engine::$engine,
                    store: $crate::support::TestDatabase::$store,
                });
            }
        )*}
    };
}
use on_each_setup;

#[derive(Clone, Copy)]
struct Setup {
    engine: Engine,
    store: fn() -> TestDatabase,
}

const PLAIN: Setup = Setup {
    engine: Engine::Chromium,
    store: TestDatabase::sqlite,
};

const DUNE: &str = "9780441013593";
const EMMA: &str = "9780141439587";

/// A small library, with its page open.
struct Desk {
    page: Browser,
    proxy: Proxy,
    api: Server,
    db: TestDatabase,
}

impl Desk {
    /// Books 1 to 3 are Dune (2 copies), Emma and Kim. Members 1 and 2 are Ada Lind and Bo Lind.
    fn open(setup: Setup, settings: &[(&str, &str)]) -> Self {
        let db = (setup.store)();
        let list = format!("title,isbn,copies\nDune,{DUNE},2\nEmma,{EMMA},1\nKim,,1\n");
        db.import(list, &[]).ok();
        db.sql().run(
            "INSERT INTO members (name, active, search_text)
             VALUES ('Ada Lind', 1, ' ada lind '), ('Bo Lind', 1, ' bo lind ')",
        );
        let api = Server::start(&db, settings);
        let proxy = Proxy::to(api.0);
        let page = Browser::open_in(setup.engine, &format!("http://{}/", proxy.address));
        Self {
            page,
            proxy,
            api,
            db,
        }
    }

    fn sign_in(self) -> Self {
        self.page.sees("3 books").click("Librarian sign-in");
        self.page.at("Token").enter(TOKEN).at("Who is borrowing?");
        self
    }

    /// With Ada chosen, and the cursor where a scanner types.
    fn serving_ada(setup: Setup, settings: &[(&str, &str)]) -> Self {
        let desk = Self::open(setup, settings).sign_in();
        desk.page.enter("ada").at("Book to lend").sees("Nothing.");
        desk
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.proxy.address)
    }

    /// The member of each open loan.
    fn borrowers(&self) -> Vec<i64> {
        self.db
            .sql()
            .ints("SELECT member_id FROM loans WHERE returned_at IS NULL ORDER BY id")
    }

    /// The audit trail's actions, read behind the server's back.
    #[track_caller]
    fn assert_audited(&self, actions: &[&str]) {
        let sql = self.db.sql();
        assert_eq!(sql.count("audit"), actions.len() as i64);
        for (id, action) in (1..).zip(actions) {
            assert_eq!(
                sql.count(&format!("audit WHERE id = {id} AND action = '{action}'")),
                1
            );
        }
    }
}

#[test]
fn the_three_pages_name_each_other_and_the_start_names_all() {
    let db = TestDatabase::sqlite();
    let mut api = Server::start(&db, &[]);
    let lines = [(); 3].map(|()| api.next_line());
    for (line, path) in lines.iter().zip(["/", "/ops", "/docs/"]) {
        assert!(
            line.ends_with(&format!("http://{}{path}\n", api.0)),
            "{line}"
        );
    }
    let get = |path| api.request("GET", path).without("authorization").send();
    let desk = get("/");
    assert!(desk.body.contains("href=\"ops\"") && desk.body.contains("href=\"docs/\""));
    assert!(
        desk.header("content-security-policy")
            .unwrap()
            .contains("default-src 'none'")
    );
    let about = get("/openapi.json").expect(200)["info"]["description"].take();
    assert!(
        ["](/)", "](/ops)"]
            .iter()
            .all(|link| about.as_str().unwrap().contains(link))
    );
    assert!(get("/ops/assets/app.json").body.contains("/docs/"));
}

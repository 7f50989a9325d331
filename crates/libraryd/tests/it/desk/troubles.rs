//! No loan is lost or doubled, and the page never claims what did not happen.

use std::time::Duration;

use super::browser::ESCAPE;
use super::{Browser, DUNE, Desk, EMMA, PLAIN, Setup};
use crate::support::{Server, TOKEN, TestDatabase, eventually};

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_double_click_acts_once() {
    let desk = Desk::serving_ada(PLAIN, &[]);
    let page = &desk.page;
    page.keys("dune")
        .sees("1 book\n")
        .clicks("Lend: Dune", 2)
        .sees("Lent “Dune”");
    page.enter(EMMA)
        .sees("2 books")
        .clicks("Renew: Dune", 2)
        .sees("renewed 1 time");
    page.clicks("Return: Dune", 2).sees("1 book\n");
    // A slow double click: by its second half, Emma's button is where Dune's was.
    page.eval("document.querySelector('#borrower-open li button').dispatchEvent(new MouseEvent('click', {detail: 2}))");
    page.click("Members")
        .click("Add a member")
        .keys("Cy")
        .clicks("Save", 2)
        .sees("3 members");
    desk.assert_audited(&["borrow", "borrow", "renew", "return"]);
    assert_eq!(desk.proxy.state().changes.len(), 5);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_change_whose_answer_is_lost_is_settled_under_its_key_even_after_a_reload() {
    let desk = Desk::serving_ada(PLAIN, &[]);
    let Desk { page, proxy, .. } = &desk;
    proxy.state().losing = true;
    page.enter(DUNE).sees("the server is not answering");
    assert!(!page.text().contains("Lent") && !page.text().contains("Could not"));
    proxy.state().losing = false;
    page.sees("Lent “Dune” to Ada Lind");

    proxy.state().losing = true;
    page.click("Renew: Dune")
        .sees("the server is not answering");
    page.reload();
    page.sees("Trying to renew “Dune”");
    proxy.state().losing = false;
    page.sees("Renewed “Dune” for Ada Lind");
    desk.assert_audited(&["borrow", "renew"]);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn giving_up_without_an_answer_claims_neither_success_nor_failure() {
    let desk = Desk::serving_ada(PLAIN, &[]);
    desk.proxy.state().losing = true;
    desk.page.enter(DUNE).sees("not answering").click("Stop");
    desk.page
        .sees("It may or may not have been done")
        .sees("1 book\n");
    assert!(!desk.page.text().contains("Lent") && !desk.page.text().contains("Could not"));
    desk.assert_audited(&["borrow"]);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn an_overloaded_server_is_waited_for_as_long_as_it_asks() {
    let desk = Desk::serving_ada(PLAIN, &[("WORKER_QUEUE", "0")]);
    let Desk {
        page,
        proxy,
        api,
        db,
    } = &desk;
    // The only writer waits for this lock, and no other change can queue behind it.
    let lock = db.hold_writes();
    let _stuck = api.enrol("Stuck").begin();
    api.await_log(&["started", "add_member"]);
    page.enter(DUNE)
        .enter(EMMA)
        .sees("lend “Dune” to Ada Lind: the server is busy");
    page.sees(&format!("Waiting to lend “{EMMA}” to Ada Lind"));
    // The librarian goes on to the next member meanwhile.
    page.click("Next member").enter("bo").at("Book to lend");
    eventually("it was repeated", || proxy.state().changes.len() >= 2);
    assert!(!page.text().contains("Lent"));

    drop(lock);
    page.sees("Lent “Dune” to Ada Lind")
        .sees("Lent “Emma” to Ada Lind");
    assert_eq!(db.sql().ints("SELECT member_id FROM loans"), [1, 1]);
    let changes = &mut proxy.state().changes;
    changes.sort_by_key(|change| change.key.clone());
    let attempts = Vec::from_iter(changes.chunk_by(|a, b| a.key == b.key));
    assert_eq!(attempts.len(), 2, "each loan keeps its key");
    for pair in attempts.iter().flat_map(|attempts| attempts.windows(2)) {
        assert_eq!(pair[0].status, 503);
        assert!(
            pair[1].sent - pair[0].answered >= Duration::from_secs(1),
            "Retry-After"
        );
    }
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_changed_token_is_asked_for_and_the_work_goes_on() {
    let desk = Desk::serving_ada(PLAIN, &[]);
    let Desk {
        page, proxy, db, ..
    } = &desk;
    let second = Server::start(db, &[("TOKEN", "second")]);
    proxy.state().server = second.0;
    page.enter(DUNE)
        .sees("The token has changed")
        .at("Book to lend");
    page.enter(EMMA)
        .click("Sign in again")
        .at("Token")
        .enter("#3");
    assert!(!page.text().contains("Lent"));
    page.enter("second").sees("Lent “Kim” to Ada Lind");
    assert_eq!(
        db.sql().ints("SELECT book_id FROM loans ORDER BY id"),
        [1, 2, 3]
    );
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_book_lent_by_mistake_and_scanned_back_in_an_outage_closes_no_other_loan() {
    // With a limit of 1, the mistaken loan is refused, and Bo's is the only one to close.
    for limit in ["5", "1"] {
        let desk = Desk::serving_ada(PLAIN, &[("MAX_LOANS", limit)]);
        let Desk {
            page, proxy, api, ..
        } = &desk;
        api.borrow(1, 2).send().id();
        proxy.state().dead = true;
        page.enter(EMMA).enter(DUNE).click("Return").enter(DUNE);
        proxy.state().dead = false;
        page.sees("Whose copy of “Dune”");
        assert_eq!(desk.borrowers()[..2], [2, 1]);
    }
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_scan_that_has_waited_does_not_close_a_loan_made_since_at_another_desk() {
    let desk = Desk::open(PLAIN, &[]).sign_in();
    let Desk {
        page, proxy, api, ..
    } = &desk;
    api.borrow(2, 1).send().id();
    proxy.state().dead = true;
    page.click("Return")
        .enter(EMMA)
        .sees("the server is not answering; trying again");
    api.act("return", 1).send().expect(200);
    api.borrow(2, 2).send().id();
    proxy.state().dead = false;
    page.sees("Whose copy of “Emma”");
    assert_eq!(desk.borrowers(), [2]);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn scans_in_an_outage_outlast_a_failed_reload_and_a_closed_tab() {
    let desk = Desk::open(PLAIN, &[]).sign_in();
    let Desk {
        page, proxy, api, ..
    } = &desk;
    // Nothing listens on this port of loopback, so not even the page loads.
    proxy.state().server = ([127, 0, 0, 1], 0).into();
    page.enter("ada")
        .enter(DUNE)
        .enter("kim")
        .keys(ESCAPE)
        .enter("bo")
        .enter(DUNE);
    page.reload().stops_saying("Waiting");
    proxy.state().server = api.0;
    page.reload().sees("Lent “Dune” to Bo Lind");
    assert_eq!(desk.borrowers(), [1, 1, 2]);

    let closed = page.new_tab();
    let spare = page.new_tab();
    page.switch_to(&closed)
        .go(&desk.url("/"))
        .click("Librarian sign-in")
        .enter(TOKEN)
        .at("Who is");
    proxy.state().dead = true;
    page.enter("bo").enter(EMMA).close_tab();
    proxy.state().dead = false;
    page.switch_to(&spare).go(&desk.url("/")).sees("3 books");
    assert!(!page.text().contains("Emma” to"));
    page.click("Librarian sign-in")
        .enter(TOKEN)
        .sees("Lent “Emma” to Bo Lind");
}

#[test]
#[ignore = "needs chromium and chromedriver, and PostgreSQL's initdb and pg_ctl"]
fn postgres_outage_shows_on_the_desk_and_the_live_page_and_the_loan_is_made_after_it() {
    let desk = Desk::open(
        Setup {
            store: TestDatabase::postgres,
            ..PLAIN
        },
        &[],
    )
    .sign_in();
    let Desk { page, api, db, .. } = &desk;
    page.enter("ada")
        .at("Book to lend")
        .keys("dune")
        .sees("1 book\n");
    db.cluster().stop();
    page.click("Lend: Dune")
        .sees("the database is not answering");

    let ops = Browser::open(&format!("http://{}/ops", api.0));
    ops.sees("LIBRARYD_TOKEN")
        .click("Token")
        .enter(TOKEN)
        .sees("Failing");
    page.keys("emma").sees("Not loaded yet");
    eventually("no pool is called healthy", || {
        !ops.text().contains("Healthy")
    });
    assert!(!page.text().contains("Lent"));
    db.cluster().start();
    page.sees("Lent “Dune” to Ada Lind");
    desk.assert_audited(&["borrow"]);
}

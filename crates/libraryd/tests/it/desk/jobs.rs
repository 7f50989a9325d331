//! A librarian's day.

use serde_json::json;

use super::browser::{DOWN, ENTER, ESCAPE};
use super::{DUNE, Desk, EMMA};
use crate::support::TestDatabase;

fn lending_and_taking_back(db: TestDatabase) {
    let desk = Desk::open(db, &[]).sign_in();
    let Desk { page, api, .. } = &desk;
    page.enter("lind")
        .at("Choose: Ada")
        .keys(DOWN)
        .at("Choose: Bo")
        .keys(ENTER);
    page.at("Book to lend")
        .enter(DUNE)
        .sees("Lent “Dune” to Bo Lind, due");
    page.keys(ESCAPE)
        .at("Who is borrowing?")
        .enter("ada")
        .at("Book to lend");
    // As fast as a scanner types.
    page.enter(&format!("{DUNE}{ENTER}{EMMA}{ENTER}9780804429573"));
    page.sees("Lent “Dune” to Ada").sees("Lent “Emma” to Ada");
    page.sees("No book has the ISBN 9780804429573");
    page.enter("kim").sees("Lent “Kim” to Ada");
    page.enter(EMMA)
        .sees("Could not lend “Emma” to Ada Lind. They already have this book.");
    assert_eq!(api.column("/api/loans", "memberId"), json!([2, 1, 1, 1]));

    page.click("Return").at("Book that is coming back");
    page.enter(EMMA).sees("Took back “Emma” from Ada Lind");
    page.enter(EMMA).sees("“Emma” is not on loan");
    page.enter(DUNE)
        .sees("Whose copy of “Dune”")
        .click("Bo Lind");
    page.sees("Took back “Dune” from Bo Lind");
    // The same copy, scanned again, must not close Ada's loan.
    page.enter(DUNE).sees("Whose copy of “Dune”").click("Skip");
    page.enter("kim")
        .at("Return: Kim, Ada Lind")
        .keys(ENTER)
        .sees("Took back “Kim”");
    assert_eq!(
        api.column("/api/loans?status=open", "bookTitle"),
        json!(["Dune"])
    );
    assert_eq!(api.column("/api/loans?status=open", "memberId"), json!([1]));
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn books_are_lent_and_taken_back_by_scanner_and_keyboard() {
    lending_and_taking_back(TestDatabase::sqlite());
}

#[test]
#[ignore = "needs chromium and chromedriver, and PostgreSQL's initdb and pg_ctl"]
fn postgres_books_are_lent_and_taken_back_by_scanner_and_keyboard() {
    lending_and_taking_back(TestDatabase::postgres());
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn loans_are_renewed_found_overdue_and_marked_lost() {
    let desk = Desk::serving_ada(&[("MAX_RENEWALS", "1")]);
    let Desk { page, api, db, .. } = &desk;
    page.eval("document.getElementById('lend-due').value = '2090-06-15'");
    page.enter(DUNE)
        .sees("Lent “Dune” to Ada Lind, due Jun 15, 2090");
    page.click("Renew: Dune")
        .sees("Renewed “Dune” for Ada Lind, due Jul 6, 2090");
    page.sees("renewed 1 time")
        .click("Renew: Dune")
        .sees("as often as allowed");

    page.click("Overdue").sees("Nothing is overdue.");
    // 15 January 2020, when no time zone changes its clocks.
    let due = 1_579_090_000_000_i64;
    db.sql().run(&format!(
        "UPDATE loans SET due_at = {due}, overdue_audited = 1"
    ));
    for (hours, text) in [(0, "overdue since today"), (72, "3 days overdue")] {
        page.eval(&format!("Date.now = () => {due} + {hours} * 3600000 + 1"));
        page.click("Lend");
        page.click("Overdue").sees("Ada Lind").sees(text);
    }
    page.click("Lost…: Dune")
        .click("Cancel")
        .click("Lost…: Dune")
        .click("Mark as lost");
    page.sees("Marked “Dune” as lost by Ada Lind")
        .sees("Nothing is overdue.");
    assert_eq!(api.get("/api/books/1").expect(200)["copies"], 1);
    desk.assert_audited(&["borrow", "renew", "lost"]);
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn members_are_added_edited_and_erased() {
    let desk = Desk::open(TestDatabase::sqlite(), &[]).sign_in();
    let Desk { page, api, .. } = &desk;
    page.click("Members")
        .sees("2 members")
        .click("Add a member")
        .at("Name");
    page.keys("Cy Moss")
        .click("Email")
        .enter("cy")
        .sees("Email: must look like");
    page.enter("@example.org").sees("3 members");
    page.click("Edit: Cy Moss")
        .click("May borrow")
        .click("Save")
        .sees("may not borrow");
    let cy = json!({"id": 3, "name": "Cy Moss", "email": "cy@example.org", "active": false});
    assert_eq!(api.get("/api/members/3").expect(200), cy);

    api.borrow(1, 1).send().id();
    page.click("Edit: Ada")
        .click("Erase…")
        .click("Erase")
        .sees("They still have books");
    page.click("Edit: Bo")
        .click("Erase…")
        .click("Erase")
        .sees("Erased Bo Lind");
    assert_eq!(api.column("/api/members", "id"), json!([1, 3]));
    page.sees("2 members")
        .click("Loans: Ada")
        .at("Book to lend")
        .sees("Dune");
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn a_class_list_is_added_however_it_was_copied_and_nobody_twice() {
    let desk = Desk::open(TestDatabase::sqlite(), &[]).sign_in();
    let Desk { page, api, .. } = &desk;
    for (list, added) in [
        (
            "Class 4A\nSurname\tFirst name\tForm\tE-mail\nLind\tAda\tOak\t\nNg\tCy\tOak\tcy@example.org\n",
            1,
        ),
        (
            "1. Di Ash\n\n2. Ed Orr <ed@example.org>\nOrr, Flo\nDi Ash\nYear 4",
            3,
        ),
        ("Name,Class\r\n\"Poe, Gil\",4A\r\nCy Ng,4A", 1),
    ] {
        page.click("Members")
            .click("Paste a class list")
            .at("One member a line");
        page.eval(&format!(
            "document.execCommand('insertText', false, {})",
            json!(list)
        ));
        page.click(&format!("Add {added} member"))
            .at("Paste a class list");
    }
    let names = json!([
        "Ada Lind", "Bo Lind", "Cy Ng", "Di Ash", "Ed Orr", "Orr, Flo", "Poe, Gil"
    ]);
    assert_eq!(api.column("/api/members", "name"), names);
    assert_eq!(api.column("/api/members?q=@example", "id"), json!([3, 5]));
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn anyone_searches_and_a_librarian_edits_books_whose_text_stays_text() {
    let desk = Desk::open(TestDatabase::sqlite(), &[]);
    desk.page
        .at("Search the catalogue")
        .keys("DUNE")
        .sees("1 book\n")
        .sees("2 of 2 on the shelf");
    assert!(!desk.page.text().contains("Edit"));
    desk.page
        .click("Librarian sign-in")
        .enter("wröng")
        .sees("That is not the server's token");
    desk.page.click("Cancel").post("/refresh", json!({}));

    let desk = desk.sign_in();
    let (Desk { page, api, .. }, markup) = (&desk, "<img src=x onerror=alert(1)>");
    page.click("Books")
        .at("Search")
        .click("Add a book")
        .at("Title")
        .keys(markup);
    page.click("ISBN")
        .enter(DUNE)
        .at("Year")
        .enter("1901")
        .sees("Another book has this ISBN");
    page.eval("document.querySelector('[name=isbn]').value = ''");
    page.click("Save")
        .sees("4 books")
        .sees(&format!("Added “{markup}”"));
    assert_eq!(page.eval("document.images.length"), 0);

    page.click("Edit: Kim").at("Title");
    api.patch("/api/books/3", json!({"copies": 7})).expect(200);
    page.click("Author")
        .enter("Kipling")
        .sees("7 of 7 on the shelf");
    page.click("Edit: Emma")
        .click("Delete…")
        .click("Delete")
        .sees("Deleted “Emma”");
    assert_eq!(
        api.column("/api/books", "author"),
        json!([null, "Kipling", null])
    );

    page.click("Sign out").sees("Librarian sign-in");
    assert_eq!(
        page.eval("sessionStorage.getItem('libraryd-token')"),
        json!(null)
    );
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn nothing_is_cut_off_on_a_phone() {
    let desk = Desk::serving_ada(&[]);
    let Desk { page, api, .. } = &desk;
    api.patch("/api/books/1", json!({"title": "Dune".repeat(40)}))
        .expect(200);
    let phone = json!({"width": 320, "height": 640, "deviceScaleFactor": 1, "mobile": false});
    let command = json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": phone});
    page.post("/goog/cdp/execute", command);
    let fits = || {
        assert_eq!(
            page.eval("document.documentElement.scrollWidth <= innerWidth"),
            true
        )
    };
    page.enter(DUNE).sees("1 book\n");
    fits();
    for (view, text) in [
        ("Return", "1 open loan"),
        ("Members", "2 members"),
        ("Books", "3 books"),
    ] {
        page.click(view).sees(text);
        fits();
    }
}

//! Lending and taking back, by scanner and keyboard.

use serde_json::json;

use super::browser::{DOWN, ENTER, ESCAPE};
use super::{DUNE, Desk, EMMA, Setup, on_each_setup};

on_each_setup!(
    books_are_lent_and_taken_back,
    a_scan_counts_wherever_the_cursor_is_and_whatever_it_reads,
    a_question_lasts_and_stays_true_and_holds_back_only_its_book,
    mistakes_are_undone_and_a_lost_book_is_restored,
    a_class_set_goes_out_and_comes_back_without_questions,
    the_overdue_list_is_printed_by_group_and_member_and_renews,
);

fn books_are_lent_and_taken_back(setup: Setup) {
    let desk = Desk::open(setup, &[]).sign_in();
    let Desk { page, api, .. } = &desk;
    page.enter("lind")
        .at("Choose: Ada")
        .keys(DOWN)
        .at("Choose: Bo")
        .keys(ENTER);
    page.at("Book to lend")
        .enter(DUNE)
        .sees("Lent “Dune” to Bo Lind, due");
    // As fast as a scanner types, with no wait for the member.
    page.enter(&format!(
        "{ESCAPE}ada{ENTER}{DUNE}{ENTER}{EMMA}{ENTER}9780804429573"
    ));
    page.sees("Lent “Dune” to Ada").sees("Lent “Emma” to Ada");
    page.sees("Could not lend “9780804429573” to")
        .sees("No book has that ISBN");
    page.enter("kimm")
        .sees("these are for “kim”")
        .at("Lend: Kim")
        .keys(ENTER);
    page.sees("Lent “Kim” to Ada");
    assert_eq!(desk.borrowers(), [2, 1, 1, 1]);

    page.click("Return").at("Book that is coming back");
    page.enter(EMMA).sees("Took back “Emma” from Ada Lind");
    page.enter(EMMA)
        .sees("Could not take back “Emma”. It is not on loan");
    page.enter(DUNE).sees("Whose copy of “Dune”");
    page.keys(DOWN)
        .at("Return: Dune, Bo Lind (no. 2)")
        .keys(ENTER);
    page.sees("Took back “Dune” from Bo Lind");
    // The same copy, scanned again, must not close Ada's loan.
    page.enter(DUNE).sees("Whose copy of “Dune”").click("Skip");
    page.sees("Could not take back “Dune”. You skipped");
    page.enter("kim")
        .at("Return: Kim, Ada Lind")
        .keys(ENTER)
        .sees("Took back “Kim”");
    assert_eq!(api.column("/api/loans?status=open", "id"), json!([2]));
}

fn a_scan_counts_wherever_the_cursor_is_and_whatever_it_reads(setup: Setup) {
    let desk = Desk::serving_ada(setup, &[("MAX_LOANS", "2")]);
    let page = &desk.page;
    page.eval("document.getElementById('lend-due').focus()");
    page.keys("06152090")
        .enter(DUNE)
        .sees("Lent “Dune” to Ada Lind, due Jun 15, 2090");
    // After half a title, and with the add-on for the price.
    page.at("Book to lend")
        .keys("har")
        .enter(&format!("{EMMA}51299"));
    page.sees("Lent “Emma” to Ada Lind, due Jun 15, 2090");
    page.click("Lost…: Emma").at("Cancel").enter("#3");
    page.sees("Could not lend “Kim” to Ada Lind. They have as many")
        .click("Cancel");
    page.click("Return: Emma")
        .sees("Took back “Emma”")
        .enter("#3");
    page.sees("Lent “Kim”").stops_saying("Could not lend “Kim”");

    page.enter("036000291452")
        .sees("Could not lend “036000291452” to Ada Lind. That is no ISBN");
    page.click("OK").keys(ESCAPE).at("Who is borrowing?");
    page.enter(EMMA)
        .sees("Could not lend “Emma”. No member was chosen");
    page.click("Overdue")
        .enter(DUNE)
        .sees("Could not lend or take back “Dune”");
    desk.assert_audited(&["borrow", "borrow", "return", "borrow"]);
}

fn a_question_lasts_and_stays_true_and_holds_back_only_its_book(setup: Setup) {
    let desk = Desk::open(setup, &[]).sign_in();
    let Desk { page, api, .. } = &desk;
    let namesake = json!({"name": "Ada Lind", "group": "4A"});
    api.patch("/api/members/2", namesake).expect(200);
    for (book, member) in [(2, 1), (1, 1), (1, 2)] {
        api.borrow(book, member).send().id();
    }
    page.click("Return")
        .enter(DUNE)
        .enter(EMMA)
        .sees("Took back “Emma”");
    page.click("Lend")
        .enter("4a")
        .enter(DUNE)
        .sees("answer the question first");
    page.reload()
        .sees("Dune, Ada Lind (no. 1)")
        .sees("Dune, Ada Lind (4A, no. 2)");

    // Another desk takes one copy back.
    api.act("return", 2).send().expect(200);
    page.reload()
        .stops_saying("Dune, Ada Lind (no. 1)")
        .sees("Whose copy");
    assert_eq!(desk.borrowers(), [2]);
    page.keys(DOWN)
        .at("Return: Dune, Ada Lind (4A")
        .keys(ENTER)
        .sees("Lent “Dune”");
    assert_eq!(api.column("/api/loans?status=open", "id"), json!([4]));

    page.click("Members")
        .click("Edit: Ada Lind (4A")
        .click("Email")
        .enter("a@example.org");
    page.sees("Saved Ada")
        .sees("a@example.org")
        .at("Edit: Ada Lind (4A");
}

fn mistakes_are_undone_and_a_lost_book_is_restored(setup: Setup) {
    let desk = Desk::serving_ada(setup, &[]);
    let Desk { page, api, .. } = &desk;
    page.enter(DUNE)
        .click("Undo: lend “Dune”")
        .sees("Took back “Dune”");
    page.enter(EMMA)
        .click("Return: Emma")
        .click("Undo: take back “Emma”");
    page.sees("“Emma” is on loan to Ada Lind again")
        .sees("1 book\n");
    page.click("Lost…: Emma")
        .click("Mark as lost")
        .sees("Marked “Emma” as lost by Ada Lind");
    page.sees("2 loans")
        .click("Undo: Emma, Ada Lind")
        .sees("1 book\n");

    api.act("lost", 2).send().expect(200);
    page.keys(ESCAPE)
        .enter("bo")
        .enter(EMMA)
        .sees("Is this a lost one");
    page.click("Restore: Emma, Ada Lind")
        .sees("Lent “Emma” to Bo Lind");
    api.act("lost", 3).send().expect(200);
    page.click("Return")
        .enter(EMMA)
        .sees("“Emma” was marked as lost. Restore it?");
    page.click("Restore: Emma, Bo Lind")
        .sees("Restored the copy of “Emma” that Bo Lind lost");
    assert_eq!(api.available(2), 1);
    page.click("Undo: restore")
        .sees("Marked “Emma” as lost by Bo Lind");

    page.click("Books")
        .click("Loans: Dune")
        .click("Undo: Dune, Ada Lind");
    page.sees("“Dune” is on loan to Ada Lind again");
    assert_eq!(api.column("/api/loans?status=open", "id"), json!([1]));
    assert_eq!(api.column("/api/books", "copies"), json!([2, 0, 1]));
}

fn a_class_set_goes_out_and_comes_back_without_questions(setup: Setup) {
    let desk = Desk::open(setup, &[]).sign_in();
    let Desk { page, api, .. } = &desk;
    api.patch("/api/books/3", json!({"copies": 8})).expect(200);
    api.patch("/api/members/2", json!({"maxLoans": 7}))
        .expect(200);
    let pile = format!("#3{ENTER}").repeat(8);
    page.enter("bo").keys(&pile).sees("They have as many");
    assert_eq!(desk.borrowers(), [2; 7]);
    page.click("Return").keys(&pile).sees("It is not on loan");
    assert_eq!(api.available(3), 8);
}

fn the_overdue_list_is_printed_by_group_and_member_and_renews(setup: Setup) {
    let desk = Desk::open(setup, &[("MAX_RENEWALS", "1")]).sign_in();
    let Desk { page, api, db, .. } = &desk;
    let enrol = |name, group| {
        api.post("/api/members", json!({"name": name, "group": group}))
            .id()
    };
    let [zoe, cy, other_cy] =
        [("Zoe", "9A"), ("Cy", "10B"), ("Cy", "9A")].map(|(name, group)| enrol(name, group));
    api.patch("/api/books/3", json!({"copies": 200}))
        .expect(200);
    for (book, member) in [(2, 1), (1, zoe), (3, cy), (1, other_cy), (3, zoe)] {
        api.borrow(book, member).send().id();
    }
    // More than one page, of the API and on paper.
    for _ in 0..100 {
        api.borrow(3, enrol("Last", "11C")).send().id();
    }
    // Noon on 15 January 2020, when no time zone changes its clocks.
    let due = page.eval("new Date(2020, 0, 15, 12).getTime()");
    db.sql().run(&format!("UPDATE loans SET due_at = {due}"));
    page.click("Overdue")
        .sees("105 overdue books")
        .sees("days overdue");

    let paper = page.printed();
    let in_order = "Overdue on|9A|Cy (9A, no. 5) Dune|Jan 15, 2020|Zoe (9A, no. 3) Dune|Zoe (9A, no. 3) Kim|\
        10B|Cy (10B, no. 4) Kim|11C|Last (11C, no. 105) Kim|No group|Ada Lind (no. 1) Emma|Jan 15, 2020";
    in_order.split('|').fold(&*paper, |rest, words| {
        rest.split_once(words)
            .unwrap_or_else(|| panic!("no {words:?} in its place in {paper}"))
            .1
    });
    assert!(!paper.contains("Renew") && !paper.contains("Sign out"));

    page.click("Renew: Dune, Cy")
        .sees("Renewed “Dune” for Cy")
        .sees("104 overdue books");
    page.click("Date…: Dune, Zoe")
        .at("New due date")
        .enter("06152090");
    page.sees("Changed the date of “Dune” for Zoe, due Jun 15, 2090")
        .sees("103 overdue books");
    assert_eq!(api.column("/api/loans?bookId=1", "renewals"), json!([0, 1]));
}

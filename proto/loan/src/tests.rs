//! Loans between two tasks of one process.

use std::{fs::File, io::Write};

use crate::{Borrower, Offer, Returned, Ticket};

fn file_with(text: &str) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(text.as_bytes()).unwrap();
    file
}

#[tokio::test]
async fn the_lender_learns_how_much_was_read_before_the_file_changed() {
    let file = file_with("0123456789");
    let borrower = Borrower::listen().unwrap();
    let ticket = Ticket::parse(&borrower.ticket().to_bytes()).unwrap();
    let reading = async {
        let mut loan = borrower.receive().await.unwrap();
        assert_eq!(loan.span, 2..9);
        assert_eq!(loan.file.read(2..5).unwrap(), b"234");
        loan.taken = 3;
        (&file).write_all(b"more").unwrap();
        assert_eq!(loan.file.read(5..9), None);
        loan.ask_for_rest(0xC0FFEE);
    };
    let (returned, ()) = tokio::join!(Offer::new(&file).unwrap().lend(&ticket, 2..9), reading);
    assert_eq!(returned, Returned { taken: 3, checksum: 0xC0FFEE, wants_rest: true });
}

#[tokio::test]
async fn a_reader_that_cannot_be_reached_takes_nothing() {
    let file = file_with("0123456789");
    let ticket = *Borrower::listen().unwrap().ticket();
    assert_eq!(Offer::new(&file).unwrap().lend(&ticket, 0..10).await, Returned::UNUSED);
}

#[tokio::test]
async fn a_lender_without_the_secret_is_refused() {
    let file = file_with("0123456789");
    let borrower = Borrower::listen().unwrap();
    let mut ticket = *borrower.ticket();
    ticket.secret[0] ^= 1;
    let (returned, loan) =
        tokio::join!(Offer::new(&file).unwrap().lend(&ticket, 0..10), borrower.receive());
    assert_eq!(returned, Returned::UNUSED);
    assert!(loan.is_err());
}

//! The guide to a team of agents.

use mirage_tests::{Layout, Mirage};

use super::terminal::Terminal;

const GUIDE: &str = include_str!("../../../../docs/guides/team.md");

#[test]
fn the_guide_ends_with_the_files_that_it_began_with() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let printed = Terminal::open(&mirage).follow(GUIDE);
    for line in ["+tea,5", "-wine,8", "    Spring prices"] {
        assert!(printed.lines().any(|it| it == line), "no {line} in {printed}");
    }
    let prices = mirage.files().text("shop/prices.csv").unwrap();
    assert_eq!(prices, "item,price\ntea,3\nmilk,2\nbread,4\nwine,9\n");
    assert_eq!(mirage.files().text("shop/notes.txt").unwrap(), "Open every day.\n");
    assert_eq!(mirage.files().text("shop/hours.txt"), None);
}

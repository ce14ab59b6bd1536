//! What a second `grep -r` asks of the store, under `lazy`.

use mirage_tests::{Exchange, Layout, Mirage, Proxy, Scratch, closed_endpoint};

use super::minio::start_minio;
use crate::{
    data::tree,
    peers::Tools,
    report::{Goal, Report},
    settings::{Settings, scaled},
    timing::{Order, Stopwatch, Watch},
};

const SCRIPT: &str = "grep -r TODO tree";

pub fn warm(settings: &Settings, report: &mut Report) {
    let tools = Tools::install(settings);
    let stopwatch = Stopwatch::new();
    let files = Scratch::default();
    let store = start_minio(&tools);
    let put = |objects: Vec<(String, Vec<u8>)>| {
        objects.iter().for_each(|(name, text)| drop(files.write(name, text)));
        store.put_all(objects);
    };
    let count = scaled(2000, settings.scale);
    put(tree(count).collect());
    let proxy = Proxy::start(store.endpoint());
    let mirage = Mirage::start(Layout::Separate, proxy.endpoint());
    let workspace = mirage.mount(&["s3://data#lazy:/s3"]).id;
    let mut grep = |when: &str, listings: Goal, others: Goal| {
        let gnu = tools.bash(files.path(), &closed_endpoint(), SCRIPT);
        let answer = stopwatch.answer(gnu, Order::Any);
        proxy.reset();
        let arguments = ["exec", &workspace, "--cwd", "/s3", SCRIPT];
        let ran = stopwatch.run_mirage(&mirage, &arguments, answer, Watch::Time);
        let ran = ran.inspect_err(|failure| eprintln!("Mirage: {failure}")).ok();
        for request in proxy.requests(|it| !it.is_listing() && !it.is_download()).iter().take(10) {
            eprintln!("{when}: {} {}", request.method, request.target);
        }
        let requests = |matches: fn(&Exchange) -> bool| {
            ran.as_ref().map(|_| proxy.requests(matches).len() as f64)
        };
        report.target(format!("{when}: listings"), requests(Exchange::is_listing), listings);
        report.target(format!("{when}: other requests"), requests(|it| !it.is_listing()), others);
    };
    let first = format!("The first `grep -r` over {count} objects");
    grep(&first, Goal::None, Goal::AtLeast(count as f64));
    grep("The second", Goal::AtLeast(1.0), Goal::AtMost(0.0));
    put(tree(1).map(|(name, _)| (name, b"TODO: something new\n".to_vec())).collect());
    grep("After one object has changed", Goal::AtLeast(1.0), Goal::AtMost(1.0));
}

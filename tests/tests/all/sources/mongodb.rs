//! `mongodb://`.

use mirage_tests::{Database, Layout, Mirage, Relay, block_on};
use mongodb::{
    Client,
    bson::{Bson, DateTime, Decimal128, Document, doc, oid::ObjectId},
    options::{Collation, CollationStrength},
};

use crate::backend::suite::shortfalls;

const ID: &str = "65a1b2c3d4e5f60718293a4b";

fn fill(url: &str) {
    let day = |number: i64| DateTime::from_millis(1_767_225_600_000 + number * 86_400_000);
    let price: Decimal128 = "0.10".parse().unwrap();
    let orders = [
        doc! { "_id": ObjectId::parse_str(ID).unwrap(), "n": 1, "name": "Ann", "at": day(0), "price": price, "tags": ["a", { "z": 1, "b": true }] },
        doc! { "n": 2_i64, "name": "ann", "at": day(1), "price": 2.5, "paid": true },
        doc! { "n": 3, "name": Bson::Null, "a.b": "dotted" },
    ];
    let many = (0..50_000).map(|id| doc! { "_id": id, "note": "something of some length" });
    block_on(async {
        let shop = Client::with_uri_str(url).await.unwrap().database("shop");
        let without_case =
            Collation::builder().locale("en").strength(CollationStrength::Primary).build();
        shop.create_collection("orders").collation(without_case).await.unwrap();
        shop.collection::<Document>("orders").insert_many(orders).await.unwrap();
        let never = doc! { "_id": 1, "until": DateTime::from_millis(253_402_214_400_000) };
        shop.collection("offers").insert_one(never).await.unwrap();
        shop.collection("many")
            .insert_many(many.chain([doc! { "_id": -1, "rare": 7 }]))
            .await
            .unwrap();
    });
}

#[test]
#[ignore = "needs MongoDB"]
fn collections_read_as_files_and_filters_go_to_the_server() {
    let server = Database::mongodb();
    let url = format!("mongodb://{}", server.address());
    fill(&url);
    let mirage = Mirage::without_s3(Layout::Embedded);
    let workspace = mirage.mount(&[&format!("{url}:/db")]);
    let exec = |script: &str| workspace.exec(script).ok();
    assert_eq!(exec("cd /db; ls -d */*"), "shop/many\nshop/offers\nshop/orders\n");
    assert_eq!(exec("jq -r .until shop/offers/rows.jsonl"), "9999-12-31T00:00:00Z\n");
    assert_eq!(exec(r#"sql "select count(until) n from '/db/shop/offers'""#), "n\n1\n");
    let first = r#""n":1,"name":"Ann","at":"2026-01-01T00:00:00Z","price":0.10,"tags":["a",{"z":1,"b":true}]"#;
    assert_eq!(exec("head -n 1 shop/orders/rows.jsonl"), format!("{{\"_id\":\"{ID}\",{first}}}\n"));
    assert_eq!(
        exec("cut -d, -f2- shop/orders/rows.csv | sed -n '1p;4p'"),
        "n,name,a.b,at,price,paid,tags\n3,,dotted,,,,\n"
    );
    assert_eq!(
        exec("jq -r '.columns[1] | .type, .nullable' shop/orders/schema.json"),
        "int|long\nfalse\n"
    );
    for (filter, numbers) in [
        ("name = 'ann'", "2"),
        ("name <> 'ann'", "1"),
        ("name is null", "3"),
        (&format!("_id = '{ID}'"), "1"),
        ("n >= 2 and paid", "2"),
        ("\\\"at\\\" < '2026-01-01T00:00:00.0005Z'", "1"),
        ("\\\"at\\\" >= '2026-01-01T00:00:00.0005Z'", "2"),
        ("price < 1", "1"),
        ("\\\"a.b\\\" = 'dotted'", "3"),
    ] {
        let query = format!("select n from '/db/shop/orders' where {filter} order by n");
        assert_eq!(
            exec(&format!("sql -f csv \"{query}\" | tail -n +2 | xargs")).trim(),
            numbers,
            "{filter}"
        );
    }
    workspace.exec("cat admin/system.version/rows.jsonl").refused("no such file");
    assert!(
        shortfalls(&mut mirage.command(&["conformance", &url]))
            .iter()
            .all(|it| it.starts_with("skipped"))
    );

    let relay = Relay::to(&server.address());
    let query = "sql -f csv \"select _id, rare from '/db/shop/many' where rare = 7\"";
    assert_eq!(
        mirage.run(&[&format!("mongodb://{}/shop:/db", relay.address())], query).ok(),
        "_id,rare\n-1,7\n"
    );
    assert!(relay.answered() < 50_000, "{}", relay.answered());
    mirage
        .run(&[&format!("mongodb://me:hunter2@{}:/db", server.address())], "true")
        .refused("cannot hold a password");
}

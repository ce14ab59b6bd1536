//! `mirage doctor`.

use mirage_tests::{Exchange, Layout, Mirage, output};

use super::scene::{S3, Scene, in_every_scene};

in_every_scene! {
    doctor_writes_only_to_a_writable_mount_and_leaves_nothing,
    doctor_says_what_to_fix,
}

fn doctor_writes_only_to_a_writable_mount_and_leaves_nothing(scene: &Scene) {
    scene.store.put("a", "text");
    let report = scene.mirage.cli(&["doctor", "s3://data:/s3"]).ok();
    assert!(
        report.contains("ok      /s3: read") && report.contains("skipped /s3: write"),
        "{report}"
    );
    let report = scene.mirage.cli(&["doctor", "--read-only", ".*", S3]).ok();
    assert!(report.contains("a path rule"), "{report}");
    assert!(scene.proxy.requests(Exchange::is_write).is_empty());
    let report = scene.mirage.cli(&["doctor", S3]).ok();
    assert!(report.contains("/s3: conditional writes"), "{report}");
    assert!(!scene.full || report.contains("If-Match on a delete"), "{report}");
    scene.assert_holds(&[("a", "text")]);
}

fn doctor_says_what_to_fix(scene: &Scene) {
    let stranger = scene.mirage_with(&[("AWS_SECRET_ACCESS_KEY", "wrong")]);
    for (mirage, mount, check, advice) in [
        (&stranger, S3, "credentials", "AWS_ACCESS_KEY_ID"),
        (&scene.mirage, "s3://absent:/s3", "reach", "bucket's name"),
    ] {
        let ran = mirage.cli(&["doctor", "--json", mount]);
        let findings: Vec<serde_json::Value> = serde_json::from_str(&ran.text()).unwrap();
        let last = findings.last().unwrap();
        assert!(ran.code == Some(1) && last["check"] == check, "{ran}");
        assert!(last["advice"].as_str().unwrap().contains(advice), "{ran}");
    }
}

#[test]
fn doctor_notices_that_the_server_has_other_credentials() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    mirage.mount(&["memory:/m"]);
    assert!(!mirage.cli(&["doctor", "memory:/m"]).text().contains("mirage quit"));
    for variable in [
        "PGPASSWORD",
        "MYSQL_PWD",
        "REDISCLI_AUTH",
        "WEBDAV_PASSWORD",
        "MIRAGE_SOURCE_TOKEN",
        "MIRAGE_PROVIDER_TOKEN",
    ] {
        let ran = output(mirage.command(&["doctor", "memory:/m"]).env(variable, "changed"), b"");
        assert!(ran.text().contains("mirage quit"), "{variable}: {ran}");
    }
}

//! Command providers that are slow, die or answer nonsense.

use mirage_tests::{Layout, Mirage, closed_endpoint};

use super::{add, mock::Mock};

#[test]
fn a_bad_provider_costs_one_call_and_writes_nothing() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let mock = Mock::start();
    mirage.files().write("in/a", "a");
    mirage.files().write("other/b", "b");
    let workspace = mirage.mount(&["local@write:/d"]);
    add(&workspace, "command", &["say", "--url", &mock.url, "--max-file-size", "8"]).ok();
    add(&workspace, "command", &["slow", "--url", &mock.url, "--timeout", "0.3"]).ok();
    add(&workspace, "command", &["gone", "--url", &closed_endpoint()]).ok();
    workspace.exec("say /d/in/new need file:/d/in/new data:ok exit:0").ok();
    for (script, code, cause) in [
        ("gone", 126, "cannot reach"),
        ("slow /d/in need file:/d/in/a data:x hang", 124, "timeout of 0.3 s"),
        ("slow need hollow", 124, "timeout of 0.3 s"),
        ("say /d/in need file:/d/in/a data:x fail", 126, "it broke"),
        ("say /d/in need file:/d/in/a data:x", 126, "without an exit code"),
        ("say /d/in need file:/d/in/a exit:0 data:x", 126, "after its exit code"),
        ("say /d/in need file:/d/in/a file:/d/in/a exit:0", 126, "twice"),
        ("say /d/in need file:/d/in/a data:12345 data:6789 exit:0", 126, "max_file_size"),
        ("say /d/in need file:/d/in/../other/b exit:0", 126, "normal path"),
        ("say need data:x", 126, "before any `file`"),
        ("say need exit:300", 126, "exit code 300"),
        ("say need:beef exit:0", 126, "not on offer"),
        ("say exit:0", 126, "not `need`"),
        ("say /d/in/a need file:/d/other/b exit:0", 1, "outside the paths"),
        ("say /d/in need file:/d/other/c exit:0", 1, "was not given"),
        ("say /d/in/a need file:/d/in/new exit:0", 1, "was not given"),
        ("say /d/in/a need removed:/d/other/b exit:0", 1, "not given it to remove"),
        ("say /d/in/a need removed:/d/in exit:0", 1, "not given it to remove"),
    ] {
        let ran = workspace.exec(&format!("{script}; echo $?"));
        assert!(ran.ok() == format!("{code}\n") && ran.stderr.contains(cause), "{ran}");
    }
    assert_eq!(workspace.status(), ["added /d/in/new"]);
    assert_eq!(
        workspace.exec("echo kept | { say need exit:0; cat - /d/in/new; }").ok(),
        "kept\nok"
    );
}

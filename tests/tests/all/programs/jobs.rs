//! Whole jobs, with the tools that people bring.

use std::{path::Path, process::Command};

use mirage_tests::{Layout, Mirage, Store, output};

use super::{on_host, python, shop, start};

/// The Python that has mcp, pytest, pandas, matplotlib and duckdb.
fn tools_python() -> String {
    std::env::var("MIRAGE_MCP_PYTHON").unwrap_or("/usr/bin/python3".into())
}

/// A `PATH` that starts with that Python's environment.
fn tools_path() -> String {
    let python = tools_python();
    format!("{}:{}", Path::new(&python).parent().unwrap().display(), std::env::var("PATH").unwrap())
}

const LARGE_REPOSITORY: &str = r#"
git init -qb main
mkdir -p src tests data/{0..99}
for n in {0..9997}; do echo $n >data/$((n % 100))/$n; done
printf 'def total(prices):\n    return sum(prices)\n' >src/cart.py
printf 'from cart import total\n\n\ndef test_total():\n    assert total([1, 2]) == 3\n' >tests/test_cart.py
git add .; git -c gc.auto=0 commit -qm 'Add the cart'; git gc -q
"#;

#[test]
#[ignore = "needs FUSE, and the Python packages mcp and pytest"]
fn an_agent_fixes_a_module_and_commits_through_mcp() {
    let mirage = start(Layout::Embedded, &[("PATH", &tools_path())]);
    on_host(&mirage, LARGE_REPOSITORY);
    let fingerprint = "find . -type f -printf '%p %s %T@\\n' | sort | sha256sum";
    let before = on_host(&mirage, fingerprint);
    let workspace = shop(&mirage, &[]);

    let server = mirage.command(&["mcp", &workspace.id]);
    let mut client = Command::new(tools_python());
    client.env_clear().envs(server.get_envs().filter_map(|(name, value)| Some((name, value?))));
    client.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/mcp/programs.py"));
    output(client.arg(server.get_program()).args(server.get_args()), b"").ok();

    assert_eq!(on_host(&mirage, fingerprint), before);
    let mut changes = workspace.status();
    changes.retain(|line| !line.contains("/.git/"));
    assert_eq!(changes, ["changed /shop/src/cart.py"]);
    workspace.sync().ok();
    let after = on_host(&mirage, "git fsck --strict 2>&1; git status --short; git log --format=%s");
    assert_eq!(after, "Round the total\nAdd the cart\n");
}

#[test]
#[ignore = "needs FUSE, MinIO, and the Python packages pandas, pyarrow, matplotlib and duckdb"]
fn pandas_and_duckdb_read_a_bucket_and_matplotlib_writes_to_it() {
    let store = Store::minio();
    let mirage =
        Mirage::with_variables(Layout::Embedded, store.endpoint(), &[("PATH", &tools_path())]);
    let writer = mirage.mount(&["s3://data@write:/lake"]);
    let fill = "for y in 2025 2026; do mkdir -p /lake/orders/year=$y; { echo amount; seq $y; } >/tmp/t.csv\n\
        table /tmp/t.csv -o /lake/orders/year=$y/part.parquet; done";
    writer.exec(fill).ok();
    writer.sync().ok();

    let workspace = mirage.mount(&["s3://data@write:/lake", "--programs"]);
    let code = "import duckdb, pandas\n\
        sums = pandas.read_parquet('/lake/orders').astype({'amount': int}).groupby('year', observed=True).amount.sum()\n\
        print(sums.tolist(), duckdb.sql(\"select max(amount::int) from '/lake/orders/*/*.parquet'\").fetchall())\n\
        sums.plot.bar().figure.savefig('/lake/chart.png')";
    assert_eq!(workspace.exec(&python(code)).ok(), "[2051325, 2053351] [(2026,)]\n");
    assert_eq!(workspace.status(), ["added /lake/chart.png"]);
    workspace.sync().ok();
    assert!(store.get("chart.png").unwrap().starts_with(b"\x89PNG"));
}

const CONFIGURE: &str = "AC_INIT([hi], [1])\nAC_PROG_CC\nAC_CHECK_HEADERS([unistd.h])\n\
    AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n";

#[test]
#[ignore = "needs FUSE, sqlite3, autoconf, make, cc and node"]
fn sqlite_configure_make_and_node_run() {
    let mirage = start(Layout::Embedded, &[("PATH", &tools_path())]);
    mirage.files().write("shop/configure.ac", CONFIGURE);
    mirage.files().write("shop/Makefile.in", "hi: hi.c\n\t@CC@ -o hi hi.c\n");
    mirage.files().write("shop/hi.c", "#include <stdio.h>\nint main(void) { puts(\"hi\"); }\n");
    on_host(&mirage, "autoconf; rm -r autom4te.cache");
    let workspace = shop(&mirage, &[]);
    for (script, expected) in [
        ("cd /shop; ./configure -q && make -s && ./hi", "hi\n"),
        ("make -q; echo $?; sed -i s/hi/ho/ hi.c; make -s && ./hi", "0\nho\n"),
        (
            "sqlite3 a.db 'pragma journal_mode = wal; create table t(n); insert into t values (4)'",
            "wal\n",
        ),
        ("sqlite3 a.db 'select n from t; pragma integrity_check'", "4\nok\n"),
        ("node -e 'require(\"fs\").writeFileSync(\"n\", process.cwd())'; cat n", "/shop"),
    ] {
        assert_eq!(workspace.exec(script).ok(), expected, "{script}");
    }
    workspace.sync().ok();
    assert_eq!(on_host(&mirage, "./hi; sqlite3 a.db 'select n from t'"), "ho\n4\n");
}

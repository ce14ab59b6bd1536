//! The Helm chart.

use std::{fs, process::Command};

use mirage_tests::{
    ACCESS_KEY, Authority, Postgres, REGION, SECRET_KEY, Store, eventually, output,
};
use serde_json::{Value, json};

use super::{
    cluster::{ApiServer, Entries, Node, helm, private_address, render},
    lifecycle::is_serving,
    rig::Rig,
};

const ADMIN: &str = "the-admin-token-of-this-test-0123456789";

fn values(mode: &str) -> Value {
    json!({
        "image": {"repository": "registry.example/mirage"},
        "mode": mode,
        "replicated": {"blobs": "s3://data/staged"},
        "tls": {"mutual": mode == "replicated"},
    })
}

#[test]
#[ignore = "needs helm"]
fn the_chart_passes_lint_and_refuses_mistaken_values() {
    for mode in ["single", "replicated"] {
        helm(&["lint", "--strict"], &values(mode)).ok();
    }
    for (key, value, complaint) in [
        ("mode", json!("cluster"), "mode"),
        ("replicas", json!(3), "replicas"),
        ("authSecret", json!(""), "authSecret"),
        ("image", json!({}), "set image.repository"),
        ("replicated", json!({}), "set replicated.blobs"),
        ("tls", json!({"enabled": false, "mutual": true}), "mutual"),
        ("networkPolicy", json!({"clients": []}), "clients"),
    ] {
        let mut values = values("replicated");
        values[key] = value;
        assert!(render(&values).failed().contains(complaint), "{key}");
    }
}

#[test]
#[ignore = "needs helm, kubectl, etcd and kube-apiserver"]
fn an_api_server_accepts_both_modes_as_restricted_pods() {
    let server = ApiServer::start();
    let apply =
        |manifests: &str| server.kubectl(&["apply", "--dry-run=server", "-f", "-"], manifests);
    for (mode, claims, scaled) in [("single", 1, 1), ("replicated", 0, 2)] {
        let mut values = values(mode);
        values["dataPlane"] = json!({"directories": [{"claimName": "a", "mountPath": "/srv/a"}]});
        let manifests = render(&values).ok();
        let accepted = apply(&manifests).ok();
        let kinds =
            ["deployment.", "networkpolicy.", "persistentvolumeclaim/", "horizontalpod", "poddis"];
        assert_eq!(
            kinds.map(|kind| accepted.matches(kind).count()),
            [2, 2, claims, scaled, scaled]
        );
        let as_root = manifests.replace("runAsNonRoot: true", "runAsNonRoot: false");
        assert!(apply(&as_root).failed().contains("restricted"));
    }
}

#[test]
#[ignore = "needs helm, kubectl, etcd and kube-apiserver"]
fn programs_loosen_the_command_plane_alone() {
    let mut values = values("single");
    values["commandPlane"] = json!({"programs": {"enabled": true}});
    assert!(render(&values).failed().contains("/dev/fuse"));

    values["commandPlane"]["programs"] = json!({
        "enabled": true,
        "runtimeClassName": "kata",
        "fuseResource": "example.org/fuse",
        "imageTag": "with-python",
    });
    let manifests = render(&values).ok();
    for part in ["runtimeClassName: \"kata\"", "example.org/fuse", ":with-python", "procMount"] {
        let holders: Vec<_> = manifests.split("\n---").filter(|it| it.contains(part)).collect();
        assert!(holders.len() == 1 && holders[0].contains("[mirage-command-plane]"), "{part}");
    }
    let server = ApiServer::start();
    let apply = || server.kubectl(&["apply", "--dry-run=server", "-f", "-"], &manifests);
    assert!(apply().failed().contains("restricted"));
    let relaxed =
        ["enforce", "warn"].map(|it| format!("pod-security.kubernetes.io/{it}=privileged"));
    server
        .kubectl(&["label", "--overwrite", "namespace", "agents", &relaxed[0], &relaxed[1]], "")
        .ok();
    eventually("a privileged namespace takes them", || apply().succeeded());
}

#[test]
#[ignore = "needs helm, kubectl, etcd and kube-apiserver"]
fn the_review_page_is_off_until_it_is_given_an_origin_and_holds_no_token() {
    let mut values = values("single");
    assert!(!render(&values).ok().contains("review"));
    values["review"] = json!({"enabled": true});
    assert!(render(&values).failed().contains("review.origins"));

    values["review"]["origins"] = json!(["https://review.example.com"]);
    let server = ApiServer::start();
    for has_tls in [true, false] {
        values["tls"] = json!({"enabled": has_tls});
        helm(&["lint", "--strict"], &values).ok();
        let manifests = render(&values).ok();
        let accepted = server.kubectl(&["apply", "--dry-run=server", "-f", "-"], &manifests).ok();
        assert_eq!(accepted.matches("/mirage-review ").count(), 3, "{accepted}");
        let page = manifests.split("\n---").find(|it| it.contains("command: [mirage]")).unwrap();
        assert!(page.contains("--auth") && !page.contains("mirage-auth"), "{page}");
        assert_eq!(page.contains("--tls-cert"), has_tls);
    }
}

fn entries<const N: usize>(pairs: [(&str, &str); N]) -> Entries {
    pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).into()
}

/// Starts both planes as the chart says, and has a tenant publish a file through them. Then it starts
/// the review page, and signs in there.
fn run_a_script(mode: &str, metadata: &str) {
    let store = Store::in_process();
    let authority = Authority::default();
    let address = private_address();
    let mut values = values(mode);
    values["bindAddress"] = json!(address);
    values["dataPlane"] = json!({
        "envFrom": [{"secretRef": {"name": "aws"}}],
        "config": {"connections": {"work": {"source": "s3://data/work", "mode": "write", "tenants": ["acme"]}}},
    });
    values["commandPlane"] = json!({"config": {"max_expansion": 1000}});
    let page = format!("https://{address}:7415");
    values["review"] = json!({"enabled": true, "origins": [page]});
    let tls = |names: &[&str]| {
        let [cert, key] = authority.issue(names);
        let [cert, key, ca] =
            [cert, key, authority.certificate()].map(|path| fs::read_to_string(path).unwrap());
        entries([("tls.crt", &cert), ("tls.key", &key), ("ca.crt", &ca)])
    };
    let aws = entries([
        ("AWS_ACCESS_KEY_ID", ACCESS_KEY),
        ("AWS_SECRET_ACCESS_KEY", SECRET_KEY),
        ("AWS_REGION", REGION),
        ("AWS_ENDPOINT_URL", store.endpoint()),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ]);
    let service = "the-service-token-of-this-test-0123456789";
    let command_names = [&address, "mirage-command-replicas.agents.svc"];
    let data_names = [&address, "mirage-data.agents.svc", "mirage-data-replicas.agents.svc"];
    let secrets = [
        ("mirage-auth", entries([("admin-token", ADMIN), ("service-token", service)])),
        ("mirage-metadata", entries([("url", metadata)])),
        ("mirage-data-tls", tls(&data_names)),
        ("mirage-command-tls", tls(&command_names)),
        ("mirage-review-tls", tls(&[&address])),
        ("aws", aws),
    ];
    let objects = serde_saphyr::from_multiple(&render(&values).ok()).unwrap();
    let node = Node { objects, secrets: secrets.into(), address: address.clone() };
    let deployments = ["mirage-data", "mirage-command"];
    let _pods = deployments.map(|name| node.start(name));
    for name in deployments {
        for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
            let probe = &node.container(name)[probe]["grpc"];
            let service = probe["service"].as_str().unwrap_or_default();
            assert!(is_serving(&format!("{address}:{}", probe["port"]), service), "{probe}");
        }
    }

    let [data, command] = deployments.map(|name| {
        format!("https://{address}:{}", node.object("Service", name)["spec"]["ports"][0]["port"])
    });
    let rig = Rig::default();
    let ca = authority.certificate();
    let [cert, key] = authority.issue(&["a"]);
    let cli = |token: &str, arguments: &[&str]| {
        let variables = [
            ("MIRAGE_TOKEN", token),
            ("MIRAGE_CA_CERT", &ca),
            ("MIRAGE_CLIENT_CERT", &cert),
            ("MIRAGE_CLIENT_KEY", &key),
        ];
        rig.cli([&data, &command], &variables, arguments)
    };
    let rights = "read,write,exec,publish";
    let token = cli(ADMIN, &["token", "create", "--tenant", "acme", "--rights", rights]).ok();
    rig.0.files().write("work.yaml", "mounts: [{connection: work, prefix: /w, mode: write}]");
    cli(token.trim(), &["mount", "--name", "ws", "--config", "work.yaml"]).ok();
    let run = |token: &str, script| cli(token.trim(), &["exec", "ws", script]);
    assert_eq!(run(&token, "seq 100000 > /w/n; sync; sort -rn /w/n | head -1").ok(), "100000\n");
    assert_eq!(store.text("work/n").unwrap().lines().count(), 100_000);
    assert!(run(&token, "echo {1..2000}").failed().contains("expansion"));
    run("", "true").refused("token");

    let _page = node.start("mirage-review");
    let list_workspaces = |token: &str| {
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--noproxy", "*", "--request", "POST", "--cacert", &ca]);
        curl.args(["--oauth2-bearer", token.trim(), &format!("{page}/api/workspaces")]);
        output(&mut curl, b"").ok()
    };
    assert!(list_workspaces(&token).contains(r#""name":"ws""#));
    assert!(list_workspaces("mistaken").contains("EKEYREJECTED"));
}

#[test]
#[ignore = "needs helm, and unshare"]
fn the_single_mode_runs_a_script_as_rendered() {
    run_a_script("single", "");
}

#[test]
#[ignore = "needs helm, unshare and PostgreSQL"]
fn the_replicated_mode_runs_a_script_as_rendered() {
    let postgres = Postgres::start();
    run_a_script("replicated", &postgres.database());
}

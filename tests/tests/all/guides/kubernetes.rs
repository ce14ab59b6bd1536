//! The guide to Kubernetes, on an API server with no kubelet. The pods run as local processes.

use data_encoding::BASE64;
use mirage_tests::{Layout, Mirage};
use serde_json::Value;

use super::{page::steps, terminal::Terminal};
use crate::serving::cluster::{ApiServer, Entries, Node, Pod, private_address};

const GUIDE: &str = include_str!("../../../../docs/guides/kubernetes.md");
const DEPLOY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy");
const SECRETS: [&str; 3] = ["mirage-auth", "mirage-data-tls", "mirage-command-tls"];
const DEPLOYMENTS: [&str; 2] = ["mirage-data", "mirage-command"];

fn read_secret(server: &ApiServer, name: &str) -> Entries {
    let json = server.kubectl(&["get", "secret", name, "--output", "json"], "").ok();
    let secret: Value = serde_json::from_str(&json).unwrap();
    let mut entries: Entries = serde_json::from_value(secret["data"].clone()).unwrap();
    for value in entries.values_mut() {
        *value = String::from_utf8(BASE64.decode(value.as_bytes()).unwrap()).unwrap();
    }
    entries
}

/// Starts the pods of the release that the guide has installed. They listen only at `address`.
fn start_pods(server: &ApiServer, terminal: &mut Terminal, address: &str) -> [Pod; 2] {
    let manifests = terminal.run("helm get manifest mirage -n agents");
    let manifests = manifests.replace("0.0.0.0:", &format!("{address}:"));
    let node = Node {
        objects: serde_saphyr::from_multiple(&manifests).unwrap(),
        secrets: SECRETS.map(|name| (name, read_secret(server, name))).into(),
        address: address.to_owned(),
    };
    // The steps that cannot run here must at least name what the release has.
    for name in DEPLOYMENTS {
        let port = &node.object("Service", name)["spec"]["ports"][0]["port"];
        assert!(GUIDE.contains(&format!("port-forward service/{name} {port} ")), "{name}");
        assert!(GUIDE.contains(&format!("rollout status deployment/{name}\n")), "{name}");
        let image = node.container(name)["image"].as_str().unwrap();
        let (_, tag) = image.rsplit_once(':').unwrap();
        assert!(GUIDE.contains(&format!("docker push \"$image:{tag}\"")), "{image}");
    }
    DEPLOYMENTS.map(|name| node.start(name))
}

#[test]
#[ignore = "needs helm, kubectl, etcd, kube-apiserver, openssl and unshare"]
fn a_client_runs_a_script_on_the_installed_release() {
    // The client calls the pods at an address of this test's own, in place of forwarded ports.
    let address = private_address();
    // The API server starts with the namespace that the guide creates.
    let guide = GUIDE.replace("127.0.0.1", &address).replace("create namespace", "get namespace");
    let server = ApiServer::start();
    let mirage = Mirage::without_s3(Layout::Embedded);
    let mut terminal = Terminal::open(&mirage);
    terminal.run(&format!("ln -s '{DEPLOY}' deploy"));
    terminal.run(&format!("export KUBECONFIG='{}'", server.kubeconfig().display()));

    let mut pods = Vec::new();
    for step in steps(&guide) {
        terminal.take(&step);
        if step.commands.starts_with("helm install") {
            pods.extend(start_pods(&server, &mut terminal, &address));
        }
    }
    assert_eq!(pods.len(), DEPLOYMENTS.len());
}

//! What stands in for a cluster: Helm, a bare API server, and a kubelet's part in starting a pod.

use std::{collections::BTreeMap, fs, path::PathBuf, process::Command};

use mirage_tests::{
    Authority, Output, Process, Scratch, binary, closed_endpoint, eventually, isolate, output,
};
use serde_json::{Value, json};

use super::rig::READY;

pub const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/helm/mirage");

/// A loopback address that no other test has, so that fixed ports are free on it.
pub fn private_address() -> String {
    format!("127.{}.{}.{}", fastrand::u8(1..), fastrand::u8(..), fastrand::u8(1..255))
}

/// A command that knows no cluster and no credentials of this machine.
fn tool(name: &str, home: &Scratch) -> Command {
    let mut command = Command::new(name);
    isolate(&mut command, home.path(), &closed_endpoint()).current_dir(home.path());
    command
}

pub fn helm(arguments: &[&str], values: &Value) -> Output {
    let home = Scratch::default();
    let values = home.write("values.json", values.to_string());
    output(tool("helm", &home).args(arguments).arg(CHART).arg("--values").arg(values), b"")
}

/// The manifests of the release `mirage` in the namespace `agents`.
pub fn render(values: &Value) -> Output {
    helm(&["template", "--namespace", "agents", "mirage"], values)
}

/// etcd and kube-apiserver. The namespace `agents` objects to pods that are not `restricted`.
pub struct ApiServer {
    _processes: [Process; 2],
    url: String,
    authority: Authority,
    home: Scratch,
}

impl ApiServer {
    pub fn start() -> Self {
        let host = private_address();
        let home = Scratch::default();
        let authority = Authority::default();
        let [cert, key] = authority.issue(&[&host]);
        home.write("tokens", "test,admin,1,system:masters\n");
        let (url, store) = (format!("https://{host}:6443"), format!("http://{host}:2379"));
        let lines = [
            format!(
                "etcd --data-dir etcd --unsafe-no-fsync --listen-client-urls {store} \
                 --advertise-client-urls {store} --listen-peer-urls http://{host}:2380 \
                 --initial-advertise-peer-urls http://{host}:2380 \
                 --initial-cluster default=http://{host}:2380"
            ),
            format!(
                "kube-apiserver --etcd-servers {store} --bind-address {host} --secure-port 6443 \
                 --advertise-address {host} --endpoint-reconciler-type none --token-auth-file tokens \
                 --tls-cert-file {cert} --tls-private-key-file {key} --service-account-issuer {url} \
                 --service-account-key-file {cert} --service-account-signing-key-file {key} \
                 --service-cluster-ip-range 10.96.0.0/24"
            ),
        ];
        let spawn =
            |line| Process::spawn(tool("sh", &home).arg("-c").arg(format!("exec {line} 2>>log")));
        let server = Self { _processes: lines.map(spawn), url, authority, home };
        let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: agents, labels: \
                         {pod-security.kubernetes.io/warn: restricted}}}";
        eventually("the API server takes a namespace", || {
            server.kubectl(&["apply", "-f", "-"], &format!("---\n{namespace}")).succeeded()
        });
        server
    }

    /// Writes a kubeconfig that names only this server, and gives its path.
    pub fn kubeconfig(&self) -> PathBuf {
        let authority = self.authority.certificate();
        let cluster = json!({"server": self.url, "certificate-authority": authority});
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": "test"}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        });
        self.home.write("kubeconfig", config.to_string())
    }

    pub fn kubectl(&self, arguments: &[&str], stdin: &str) -> Output {
        let mut command = tool("kubectl", &self.home);
        command.args(["--server", &self.url, "--token", "test", "--namespace", "agents"]);
        command.args(["--certificate-authority", &self.authority.certificate()]);
        output(command.arg("--warnings-as-errors").args(arguments), stdin.as_bytes())
    }
}

/// Keys and their values, as in a Secret or a ConfigMap.
pub type Entries = BTreeMap<String, String>;

/// Runs the pods of a release as processes, each with its volumes and its names in a mount namespace.
pub struct Node {
    pub objects: Vec<Value>,
    pub secrets: BTreeMap<&'static str, Entries>,
    /// The address of every pod, and so of every service.
    pub address: String,
}

pub struct Pod {
    _process: Process,
    _files: Scratch,
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}

impl Node {
    pub fn object(&self, kind: &str, name: &str) -> &Value {
        let found =
            self.objects.iter().find(|it| it["kind"] == kind && it["metadata"]["name"] == name);
        found.unwrap_or_else(|| panic!("the chart has no {kind} {name}"))
    }

    pub fn container(&self, deployment: &str) -> &Value {
        &self.object("Deployment", deployment)["spec"]["template"]["spec"]["containers"][0]
    }

    fn files_of(&self, volume: &Value) -> Entries {
        if let Some(map) = volume.get("configMap") {
            let data = &self.object("ConfigMap", text(&map["name"]))["data"];
            return serde_json::from_value(data.clone()).unwrap();
        }
        if let Some(claim) = volume.get("persistentVolumeClaim") {
            self.object("PersistentVolumeClaim", text(&claim["claimName"]));
        }
        let Some(secret) = volume.get("secret") else { return Entries::new() };
        let all = &self.secrets[text(&secret["secretName"])];
        let chosen = |item: &Value| (text(&item["path"]).into(), all[text(&item["key"])].clone());
        secret.get("items").map_or_else(|| all.clone(), |list| items(list).map(chosen).collect())
    }

    fn variables_of(&self, container: &Value) -> Entries {
        let whole = |from: &Value| self.secrets[text(&from["secretRef"]["name"])].clone();
        let single = |variable: &Value| {
            let value = match variable.pointer("/valueFrom/secretKeyRef") {
                Some(from) => &self.secrets[text(&from["name"])][text(&from["key"])],
                None => text(&variable["value"]),
            };
            (text(&variable["name"]).to_owned(), value.to_owned())
        };
        let variables = items(&container["envFrom"]).flat_map(whole);
        variables.chain(items(&container["env"]).map(single)).collect()
    }

    /// Starts one pod of a deployment, and waits until it listens.
    pub fn start(&self, deployment: &str) -> Pod {
        let pod = &self.object("Deployment", deployment)["spec"]["template"]["spec"];
        let container = self.container(deployment);
        let files = Scratch::default();
        let services = self.objects.iter().filter(|object| object["kind"] == "Service");
        let host =
            |it: &Value| format!("{} {}.agents.svc\n", self.address, text(&it["metadata"]["name"]));
        files.write("hosts", services.map(host).collect::<String>());
        files.write("nss", "hosts: files\n");
        let mut script =
            "set -e; mount --bind hosts /etc/hosts; mount --bind nss /etc/nsswitch.conf
            mount -t tmpfs none /run; mount -t tmpfs none /var\n"
                .to_owned();
        for mount in items(&container["volumeMounts"]) {
            let name = text(&mount["name"]);
            let path = text(&mount["mountPath"]);
            assert!(path.starts_with("/run/") || path.starts_with("/var/"), "{path} is the host's");
            let volume = items(&pod["volumes"]).find(|volume| volume["name"] == name).unwrap();
            let directory = files.directory(name);
            for (file, content) in self.files_of(volume) {
                fs::write(directory.join(file), content).unwrap();
            }
            let mode = if mount["readOnly"] == true { "ro" } else { "rw" };
            script += &format!("mkdir -p {path}; mount --bind -o {mode} {name} {path}\n");
        }
        let mut command = Command::new("unshare");
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.envs(self.variables_of(container)).current_dir(files.path());
        command.args(["-rm", "sh", "-c", &(script + r#"exec "$@""#), "sh"]);
        command.arg(binary(text(&container["command"][0])));
        command.args(items(&container["args"]).map(text));
        let (process, _) = Process::serve(&mut command, READY).expect("the pod did not start");
        Pod { _process: process, _files: files }
    }
}

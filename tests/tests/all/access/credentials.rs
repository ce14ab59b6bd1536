//! The credentials of a server's configuration, and where a server may listen.

use data_encoding::BASE64URL_NOPAD;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use mirage_sdk::{Client, Errno};
use mirage_tests::{Guarded, Layout, Manners, Mirage, Scratch, Site, block_on, eventually, output};
use rcgen::KeyPair;
use serde_json::{Value, json};

/// The agent and the tenant that both planes take a client for.
fn who(client: &Client) -> Result<String, Errno> {
    let identity = block_on(client.check_access(&[], None)).map_err(|error| error.errno());
    assert_eq!(block_on(client.commands()).is_ok(), identity.is_ok());
    identity.map(|identity| format!("{} of {}", identity.agent, identity.tenant))
}

#[test]
fn a_bearer_token_a_password_and_an_api_key_each_name_a_caller() {
    let secrets = Scratch::default();
    let file = secrets.write("key", "from-a-file\n");
    let configuration = format!(
        "auth:\n  keys:\n\
         \x20 - {{name: ci, bearer: {{env: CI_TOKEN}}, tenant: acme, rights: [exec]}}\n\
         \x20 - {{name: web, api_key: {{file: {}}}, rights: [exec]}}\n\
         \x20 - {{name: ops, password: {{env: PASSWORD}}, rights: [admin]}}\n",
        file.display()
    );
    let guarded =
        Guarded::with_variables(&configuration, &[("CI_TOKEN", "t0ken"), ("PASSWORD", "a:b é")]);
    let client = guarded.anonymous();
    for (signed, expected) in [
        (client.with_token("t0ken"), Ok("ci of acme")),
        (client.with_api_key("from-a-file"), Ok("web of default")),
        (client.with_password("ops", "a:b é"), Ok("ops of default")),
        (client.with_token("t0ke"), Err(Errno::KeyRejected)),
        (client.with_token("from-a-file"), Err(Errno::KeyRejected)),
        (client.with_password("ci", "a:b é"), Err(Errno::KeyRejected)),
        (client.with_password("ops", ""), Err(Errno::KeyRejected)),
    ] {
        assert_eq!(who(&signed.unwrap()), expected.map(str::to_owned));
    }
    let mut command = guarded.mirage.command(&["workspace", "ls"]);
    command.env_remove("MIRAGE_TOKEN");
    output(&mut command, b"").refused("set MIRAGE_TOKEN");
    output(command.env("MIRAGE_USER", "ops").env("MIRAGE_PASSWORD", "a:b é"), b"").ok();
}

/// A signing key, as Kubernetes has one.
struct Signer(&'static str, KeyPair);

impl Signer {
    fn new(id: &'static str) -> Self {
        Self(id, KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap())
    }

    fn jwk(&self) -> Value {
        let (x, y) = self.1.public_key_raw()[1..].split_at(32);
        let [x, y] = [x, y].map(|half| BASE64URL_NOPAD.encode(half));
        json!({"kty": "EC", "crv": "P-256", "use": "sig", "kid": self.0, "x": x, "y": y})
    }

    fn sign(&self, change: Value) -> String {
        let header = Header { kid: Some(self.0.into()), ..Header::new(Algorithm::ES256) };
        let key = EncodingKey::from_ec_pem(self.1.serialize_pem().as_bytes()).unwrap();
        jsonwebtoken::encode(&header, &claims(change), &key).unwrap()
    }
}

/// A service account's claims, with some changed. A null takes one out.
fn claims(change: Value) -> Value {
    let mut claims = json!({
        "iss": "https://issuer.test",
        "aud": ["mirage"],
        "sub": "system:serviceaccount:agents:triage",
        "exp": jsonwebtoken::get_current_timestamp() + 3600,
    });
    let all = claims.as_object_mut().unwrap();
    all.extend(change.as_object().unwrap().clone());
    all.retain(|_, value| !value.is_null());
    claims
}

fn trusting(keys: &str) -> Guarded {
    Guarded::start(&format!(
        "auth:\n  jwt:\n  - issuer: https://issuer.test\n    audience: mirage\n    {keys}\n    subjects:\n\
         \x20   - {{subject: 'system:serviceaccount:agents:*', tenant: acme, rights: [exec]}}\n"
    ))
}

#[test]
fn a_jwt_is_checked_against_a_key_set_that_may_change() {
    let site = Site::start(Manners::Good);
    let first = Signer::new("one");
    let second = Signer::new("two");
    site.put("jwks", json!({"keys": [{"kty": "new"}, first.jwk()]}).to_string());
    let guarded = trusting(&format!("jwks: {{url: '{}/jwks'}}", site.url()));
    let holder = |token: String| who(&guarded.client(&token));
    assert_eq!(
        holder(first.sign(json!({}))).unwrap(),
        "system:serviceaccount:agents:triage of acme"
    );
    let now = jsonwebtoken::get_current_timestamp();
    for change in [
        json!({"exp": now - 60}),
        json!({"exp": null}),
        json!({"nbf": now + 600}),
        json!({"aud": "another"}),
        json!({"aud": null}),
        json!({"iss": "https://other.test"}),
        json!({"sub": "system:serviceaccount:kube-system:x"}),
    ] {
        assert_eq!(holder(first.sign(change.clone())), Err(Errno::KeyRejected), "{change}");
    }
    assert_eq!(holder(Signer::new("one").sign(json!({}))), Err(Errno::KeyRejected));
    site.put("jwks", json!({"keys": [second.jwk()]}).to_string());
    let rotated = guarded.client(&second.sign(json!({})));
    eventually("the new key is fetched", || block_on(rotated.commands()).is_ok());
    assert_eq!(holder(first.sign(json!({}))), Err(Errno::KeyRejected));
}

#[test]
fn a_public_key_verifies_only_its_own_signatures() {
    let files = Scratch::default();
    let signer = Signer::new("one");
    let pem = signer.1.public_key_pem();
    let guarded = trusting(&format!("public_key: {}", files.write("key.pem", &pem).display()));
    assert!(who(&guarded.client(&signer.sign(json!({})))).is_ok());
    let as_secret = EncodingKey::from_secret(pem.as_bytes()).unwrap();
    let confused =
        jsonwebtoken::encode(&Header::default(), &claims(json!({})), &as_secret).unwrap();
    let part = |value: Value| BASE64URL_NOPAD.encode(value.to_string().as_bytes());
    let unsigned = format!("{}.{}.", part(json!({"alg": "none"})), part(claims(json!({}))));
    for forged in [confused, unsigned] {
        assert_eq!(who(&guarded.client(&forged)), Err(Errno::KeyRejected));
    }
}

#[test]
fn a_server_without_authentication_listens_only_on_loopback() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    for (name, flags) in [
        ("mirage-data-plane", ["--state", "state"]),
        ("mirage-command-plane", ["--data-plane", "unix:absent"]),
    ] {
        let refusal = output(mirage.program(name).args(["--listen", "0.0.0.0:0"]).args(flags), b"");
        refusal.refused("listens only on loopback");
        refusal.refused("Set MIRAGE_SERVICE_TOKEN");
    }
}

#[test]
fn a_command_plane_with_authentication_does_not_front_an_open_data_plane() {
    let open = Mirage::without_s3(Layout::Separate);
    let closed = Mirage::with_variables(Layout::Embedded, "", &[("MIRAGE_SERVICE_TOKEN", "s")]);
    let (_plane, address) = closed.command_plane(open.addresses()[0]);
    let refusal = block_on(async {
        Client::connect(&address, &address)?.with_token("any")?.commands().await
    });
    assert_eq!(refusal.unwrap_err().errno(), Errno::KeyRejected);
}

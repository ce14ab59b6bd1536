//! Where AWS and R2 differ from a plain store: proxies, credentials, roles, locks and listings.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use aws_sdk_s3::types::StorageClass;
use hyper::{Response, http::request::Parts};
use mirage_tests::{
    ACCESS_KEY, Authority, BUCKET, Body, Front, Layout, Mirage, Output, SECRET_KEY, Scratch, Store,
    block_on, body, closed_endpoint, tunnel,
};
use serde_json::{Value, json};

fn header<'a>(request: &'a Parts, name: &str) -> &'a str {
    request.headers.get(name).map_or("", |value| value.to_str().unwrap())
}

fn refusal(status: u16, code: &str, message: &str) -> Option<Response<Body>> {
    let xml = format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>");
    Response::builder().status(status).body(body(xml)).ok()
}

/// Runs a script with one writable mount at `/s`, which has these settings.
fn run(mirage: &Mirage, settings: &str, script: &str) -> Output {
    mirage.files().write("w.yaml", format!("mounts: [{{prefix: /s, mode: write, {settings}}}]"));
    mirage.cli(&["run", "--config", "w.yaml", script])
}

#[test]
fn s3_is_reached_through_a_proxy_and_trusts_the_bundle() {
    let store = Store::in_process();
    store.put("a", "one\n");
    let authority = Authority::default();
    let proxy = tunnel(&authority, "store.invalid", store.endpoint());
    let cat = |bundle: &str| {
        let variables = [("HTTPS_PROXY", proxy.url()), ("AWS_CA_BUNDLE", bundle)];
        let mirage = Mirage::with_variables(Layout::Embedded, "https://store.invalid", &variables);
        mirage.run(&["s3://data@write:/s"], "cat /s/a; echo two > /s/b")
    };
    assert_eq!(cat(&authority.certificate()).ok(), "one\n");
    assert_eq!(store.text("b").unwrap(), "two\n");
    cat(&Authority::default().certificate()).refused("AWS_CA_BUNDLE");
    cat("/dev/null").refused("holds no PEM certificate");

    // A store on this machine is not asked for through a proxy.
    let variables = [("HTTP_PROXY", &*closed_endpoint())];
    let mirage = Mirage::with_variables(Layout::Embedded, store.endpoint(), &variables);
    assert_eq!(mirage.run(&["s3://data:/s"], "cat /s/a").ok(), "one\n");
}

const PROFILES: &str = "[profile keys]
aws_access_key_id = first
aws_secret_access_key = first
[profile role]
role_arn = arn:aws:iam::123456789012:role/reader
source_profile = keys
[profile sso]
sso_start_url = https://start.invalid
sso_region = us-east-1
sso_account_id = 123456789012
sso_role_name = reader
[profile login]
login_session = arn:aws:iam::123456789012:user/reader
";

/// AWS's tools name these after the SHA-1 of the start URL, and the SHA-256 of the session.
const SSO_CACHE: &str = ".aws/sso/cache/e6a5ebbe78b16f7ffbfe81a1f79bf890ef8a44de.json";
const LOGIN_CACHE: &str =
    ".aws/login/cache/757b1ace062d2644327a5731a25a7cee30136bd73d3e035c11b406ae51ee8c50.json";

const FAR_OFF: &str = "2100-01-01T00:00:00Z";

/// What STS or SSO answers, with its name as the session's token.
fn temporary_credentials(request: &Parts) -> Option<Response<Body>> {
    let reply = if request.uri.path() == "/federation/credentials" {
        let keys = json!({ "accessKeyId": ACCESS_KEY, "secretAccessKey": SECRET_KEY, "sessionToken": "sso", "expiration": 4_102_444_800_000_u64 });
        json!({ "roleCredentials": keys }).to_string()
    } else if header(request, "authorization").contains("/sts/") {
        format!(
            "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>{ACCESS_KEY}</AccessKeyId>\
             <SecretAccessKey>{SECRET_KEY}</SecretAccessKey><SessionToken>role</SessionToken>\
             <Expiration>{FAR_OFF}</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>"
        )
    } else {
        return None;
    };
    Some(Response::new(body(reply)))
}

#[test]
fn a_role_sso_and_a_login_give_credentials_behind_a_proxy() {
    let store = Store::in_process();
    store.put("a", "one\n");
    let front = Front::start(store.endpoint(), temporary_credentials);
    let authority = Authority::default();
    let proxy = tunnel(&authority, "store.invalid", front.url());
    let home = Scratch::default();
    let config = home.write("config", PROFILES).display().to_string();
    home.write(SSO_CACHE, json!({ "accessToken": "t", "expiresAt": FAR_OFF }).to_string());
    let keys = json!({ "accessKeyId": ACCESS_KEY, "secretAccessKey": SECRET_KEY, "sessionToken": "login", "accountId": "123456789012", "expiresAt": FAR_OFF });
    let login = json!({ "accessToken": keys, "tokenType": "aws_sigv4", "refreshToken": "r", "clientId": "c", "dpopKey": "k" });
    home.write(LOGIN_CACHE, login.to_string());
    for profile in ["role", "sso", "login"] {
        let variables = [
            ("HTTPS_PROXY", proxy.url()),
            ("AWS_CA_BUNDLE", &authority.certificate()),
            ("AWS_ACCESS_KEY_ID", ""),
            ("AWS_SECRET_ACCESS_KEY", ""),
            ("AWS_CONFIG_FILE", &config),
            ("AWS_PROFILE", profile),
            ("HOME", home.path().to_str().unwrap()),
        ];
        let mirage = Mirage::with_variables(Layout::Embedded, "https://store.invalid", &variables);
        assert_eq!(mirage.run(&["s3://data:/s"], "cat /s/a").ok(), "one\n");
        assert_eq!(header(&front.take_requests().pop().unwrap(), "x-amz-security-token"), profile);
    }
}

#[test]
fn an_expired_token_is_named_and_a_renewed_file_is_read() {
    let store = Store::in_process();
    store.put("a", "one\n");
    let has_expired = Arc::new(AtomicBool::new(false));
    let is_so = has_expired.clone();
    let front = Front::start(store.endpoint(), move |request| {
        let is_old = header(request, "x-amz-security-token") == "old" && is_so.load(Relaxed);
        is_old.then(|| refusal(400, "ExpiredToken", "The provided token has expired."))?
    });
    let files = Scratch::default();
    let write = |token: &str| {
        let keys = format!("aws_access_key_id={ACCESS_KEY}\naws_secret_access_key={SECRET_KEY}");
        files.write("credentials", format!("[default]\n{keys}\naws_session_token={token}\n"))
    };
    let file = write("old").display().to_string();
    let variables = [
        ("AWS_ACCESS_KEY_ID", ""),
        ("AWS_SECRET_ACCESS_KEY", ""),
        ("AWS_SHARED_CREDENTIALS_FILE", &*file),
    ];
    let mirage = Mirage::with_variables(Layout::Separate, front.url(), &variables);
    let workspace = mirage.mount(&["s3://data:/s"]);
    assert_eq!(workspace.exec("cat /s/a").ok(), "one\n");
    has_expired.store(true, Relaxed);
    workspace.exec("cat /s/a").refused("credentials have expired");
    write("renewed");
    assert_eq!(workspace.exec("cat /s/a").ok(), "one\n");
}

/// Gives callers who do not sign exactly these rights.
fn allow_anyone(store: &Store, statements: &[(&str, &str, Value)]) {
    let statement = |(action, resource, condition): &(&str, &str, Value)| {
        let resource = format!("arn:aws:s3:::{BUCKET}{resource}");
        let mut statement =
            json!({ "Effect": "Allow", "Principal": "*", "Action": action, "Resource": resource });
        if !condition.is_null() {
            statement["Condition"] = condition.clone();
        }
        statement
    };
    let policy = json!({ "Version": "2012-10-17", "Statement": Vec::from_iter(statements.iter().map(statement)) });
    block_on(store.client().put_bucket_policy().bucket(BUCKET).policy(policy.to_string()).send())
        .unwrap();
}

#[test]
#[ignore = "needs MinIO"]
fn a_role_does_what_it_may_and_is_told_which_action_it_lacks() {
    let store = Store::minio();
    store.put("team/a/f", "one\n");
    let no_keys = [("AWS_ACCESS_KEY_ID", ""), ("AWS_SECRET_ACCESS_KEY", "")];
    let mirage = Mirage::with_variables(Layout::Embedded, store.endpoint(), &no_keys);
    let run = |script| run(&mirage, "source: 's3://data', options: {anonymous: 'true'}", script);
    let get = ("s3:GetObject", "/*", Value::Null);

    allow_anyone(&store, std::slice::from_ref(&get));
    assert_eq!(run("cat /s/team/a/f").ok(), "one\n");
    run("ls /s").refused("s3:ListBucket");
    run("cat /s/absent").refused("or the role may not see it");
    assert!(run("echo new > /s/new").failed().contains("s3:PutObject"));

    allow_anyone(&store, &[("s3:PutObject", "/*", Value::Null)]);
    run("echo new > /s/in/box/small; head -c 9M /dev/zero > /tmp/large; cp /tmp/large /s/large")
        .ok();
    assert_eq!(store.text("in/box/small").unwrap(), "new\n");
    assert_eq!(store.get("large").unwrap().len(), 9 << 20);
    run("cat /s/team/a/f").refused("s3:GetObject");
    for script in
        ["echo two > /s/team/a/f", "echo two >> /s/team/a/f", "head -c 9M /dev/zero > /s/team/a/f"]
    {
        assert!(run(script).failed().contains("an object of this name exists"), "{script}");
        assert_eq!(store.text("team/a/f").unwrap(), "one\n");
    }

    let below = json!({ "StringLike": { "s3:prefix": "team/a/*" } });
    allow_anyone(&store, &[get, ("s3:ListBucket", "", below)]);
    assert_eq!(run("cd /s/team/a; ls; grep -r one .").ok(), "f\n./f:one\n");
    run("ls /s/team").refused("s3:ListBucket");
}

#[test]
#[ignore = "needs moto"]
fn an_archived_object_says_so() {
    let store = Store::moto();
    let put = store.client().put_object().bucket(BUCKET).key("old").body(b"x".to_vec().into());
    block_on(put.storage_class(StorageClass::Glacier).send()).unwrap();
    let mirage = Mirage::start(Layout::Embedded, store.endpoint());
    mirage.run(&["s3://data:/s"], "cat /s/old").refused("archived in Glacier");
}

#[test]
fn headers_payer_and_encryption_go_with_the_requests() {
    let store = Store::in_process();
    store.put("a", "one\n");
    let front = Front::start(store.endpoint(), |_| None);
    let mirage = Mirage::start(Layout::Embedded, front.url());
    let settings = "source: 's3://data', headers: {X-Team: red}, options: {requester_pays: 'true', kms_key: k1}";
    run(&mirage, settings, "cd /s; ls; cat a > b; mv a c; mkdir d; head -c 9M /dev/zero > e").ok();
    let mut creations = 0;
    for request in front.take_requests() {
        assert_eq!(
            [header(&request, "x-team"), header(&request, "x-amz-request-payer")],
            ["red", "requester"]
        );
        let query = request.uri.query().unwrap_or_default();
        if matches!(request.method.as_str(), "PUT" | "POST") && !query.contains("uploadId") {
            assert_eq!(header(&request, "x-amz-server-side-encryption"), "aws:kms");
            assert_eq!(header(&request, "x-amz-server-side-encryption-aws-kms-key-id"), "k1");
            creations += 1;
        }
    }
    assert_eq!(creations, 4);
    run(&mirage, "source: 's3://data', options: {encryption: rot13}", "true")
        .refused("encryption is AES256");
}

#[test]
fn a_bucket_with_a_default_lock_gets_checksums() {
    let store = Store::in_process();
    let front = Front::start(store.endpoint(), |request| {
        let message = "Content-MD5 OR x-amz-checksum- HTTP header is required for Put Object requests with Object Lock parameters";
        let lacks_one = request.method == "PUT" && header(request, "content-md5").is_empty();
        lacks_one.then(|| refusal(400, "InvalidRequest", message))?
    });
    let mirage = Mirage::start(Layout::Embedded, front.url());
    for script in ["echo one > /s/small", "head -c 17M /dev/zero > /s/large", "mkdir /s/empty"] {
        mirage.run(&["s3://data@write:/s"], script).ok();
    }
    assert_eq!(store.keys(), ["empty/", "large", "small"]);
}

#[test]
fn r2_gets_its_own_conditions_and_gives_the_stored_bytes() {
    let store = Store::in_process();
    for key in ["packed", "plain", "old"] {
        store.put(key, "as stored\n");
    }
    let front = Front::start(store.endpoint(), |request| {
        let accepts_gzip = header(request, "accept-encoding") == "gzip";
        let recoded = if accepts_gzip { "/data/plain" } else { "/data/packed" };
        let reply =
            Response::builder().header("etag", "W/\"1\"").body(body("recoded on the way\n"));
        reply.ok().filter(|_| request.uri.path() == recoded)
    });
    let mirage = Mirage::without_s3(Layout::Embedded);
    let settings = format!("source: 'r2://account/data', endpoint: '{}'", front.url());
    let ran = run(&mirage, &settings, "cd /s; cat packed plain; stat -c %s packed; mv old new");
    assert_eq!(ran.ok(), "as stored\nas stored\n10\n");
    let requests = front.take_requests();
    assert!(requests.iter().all(|it| !header(it, "authorization").contains("accept-encoding")));
    let copy = requests.iter().find(|it| it.headers.contains_key("x-amz-copy-source")).unwrap();
    assert_eq!(
        [header(copy, "cf-copy-destination-if-none-match"), header(copy, "if-none-match")],
        ["*", ""]
    );
}

/// A page of a directory bucket's listing: in no order, only of a whole directory, and with no `start-after`.
fn unsorted_page(keys: &[String], request: &Parts) -> Option<Response<Body>> {
    let query = url::form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
    let argument = |name: &str| query.clone().find(|it| it.0 == name).map(|it| it.1.into_owned());
    if argument("list-type").is_none() {
        return refusal(404, "NoSuchKey", "");
    }
    let prefix = argument("prefix").unwrap_or_default();
    if argument("start-after").is_some() || !(prefix.is_empty() || prefix.ends_with('/')) {
        return refusal(400, "InvalidRequest", "not for directory buckets");
    }
    let mut entries = Vec::new();
    for rest in keys.iter().filter_map(|key| key.strip_prefix(&prefix)) {
        let entry = match rest.split_once('/').filter(|_| argument("delimiter").is_some()) {
            Some((name, _)) => {
                format!("<CommonPrefixes><Prefix>{prefix}{name}/</Prefix></CommonPrefixes>")
            }
            None => format!(
                "<Contents><Key>{prefix}{rest}</Key><Size>1</Size><ETag>e</ETag></Contents>"
            ),
        };
        if !entries.contains(&entry) {
            entries.push(entry);
        }
    }
    let start = argument("continuation-token").map_or(0, |token| token.parse().unwrap());
    let end = entries.len().min(start + 7);
    let is_cut = end < entries.len();
    let next = if is_cut {
        format!("<NextContinuationToken>{end}</NextContinuationToken>")
    } else {
        String::new()
    };
    let page = entries[start..end].concat();
    Some(Response::new(body(format!(
        "<ListBucketResult><IsTruncated>{is_cut}</IsTruncated>{next}{page}</ListBucketResult>"
    ))))
}

#[test]
fn a_directory_bucket_is_walked_whole_and_in_order() {
    let sorted: Vec<_> = (0..300).map(|n| format!("d{}/e{}/f{n:03}", n / 100, n / 50)).collect();
    let mut keys = sorted.clone();
    fastrand::Rng::with_seed(1).shuffle(&mut keys);
    let front = Front::start(&closed_endpoint(), move |request| unsorted_page(&keys, request));
    let mirage = Mirage::start(Layout::Embedded, front.url());
    let script = "cd /s; find * -type f; find . -maxdepth 2 | wc -l; ls d1";
    let ran = mirage.run(&["s3://data--usw2-az1--x-s3:/s"], script);
    assert_eq!(ran.ok(), sorted.join("\n") + "\n10\ne2\ne3\n");
}

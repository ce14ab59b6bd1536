//! Every RPC in the descriptor set, tried by everyone who should be refused.

use std::time::Duration;

use mirage_proto::{DESCRIPTORS, SERVICE_HEADER, v1};
use mirage_sdk::{Right, Right::*, TokenSpec, WorkspaceSpec};
use mirage_tests::{ADMIN_TOKEN, Guarded, SERVICE_TOKEN, block_on, eventually};
use prost_reflect::{
    DescriptorPool, DynamicMessage, Kind, MessageDescriptor, MethodDescriptor, Value,
};
use tonic::{Code, Request, Status, client::Grpc, transport::Channel};

const TENANT: &str = "acme";

/// The right that an RPC needs. Those about tokens need `admin` to reach beyond the caller's own.
fn right(method: &str) -> Right {
    match method {
        "Stat" | "List" | "Walk" | "Read" | "ReadMany" | "Presign" | "Render" | "Status"
        | "Diff" | "ListSnapshots" | "Export" | "GetWorkspace" | "ListWorkspaces"
        | "ListJournal" | "FollowJournal" | "GetOverview" | "ReportActivity" | "Hold" => Read,
        "Write" | "Open" | "Renew" | "Close" | "Flush" | "Mkdir" | "Delete" | "Rename" | "Copy"
        | "Symlink" | "Link" | "SetAttributes" | "Reset" | "Refresh" | "CreateSnapshot"
        | "DeleteSnapshot" | "Restore" | "Fork" | "Undo" | "Import" | "CreateWorkspace"
        | "ProbeMount" | "DeleteWorkspace" | "CheckAccess" | "CreateToken" => Write,
        "Exec" | "StreamExec" | "ListCommands" | "BeginExec" | "EndExec" | "CheckExec"
        | "ListSessions" | "DeleteSession" | "CancelExec" => Exec,
        "ListCustomViews" | "GetMetadata" | "Compare" => Read,
        "WriteView" | "SetMetadata" | "Apply" => Write,
        "ListCustomCommands" => Exec,
        "AddCustomCommand" | "RemoveCustomCommand" | "AddCustomView" | "RemoveCustomView" => Admin,
        "ListPublications" | "ListPublishedFiles" | "Blame" | "Watch" | "ListChecks" => Read,
        "Merge" | "Redo" | "Revert" | "AddMount" | "RemoveMount" => Write,
        "ListServices" | "ListTools" | "CallTool" | "DescribeTools" | "UseTool" => Read,
        "AddService" | "RemoveService" => Write,
        "AddCheck" | "RemoveCheck" => Admin,
        "Sync" | "SetSyncPolicy" => Publish,
        "Collect" | "ListTokens" | "RevokeToken" => Admin,
        _ => panic!("say here which right {method} needs"),
    }
}

/// What requests are about.
struct Victim {
    workspace: String,
    token: String,
}

/// A request that names the victim wherever it can.
fn request(descriptor: MessageDescriptor, victim: &Victim) -> DynamicMessage {
    let mut message = DynamicMessage::new(descriptor.clone());
    for field in descriptor.fields() {
        let value = match (field.name(), field.kind()) {
            ("workspace" | "header" | "start" | "filter", Kind::Message(inner)) => {
                Value::Message(request(inner, victim))
            }
            ("workspace", _) => Value::String(victim.workspace.clone()),
            ("tenant", _) => Value::String(TENANT.into()),
            ("id", Kind::String) => Value::String(victim.token.clone()),
            ("rights", _) => Value::List(vec![Value::EnumNumber(v1::Right::Write.into())]),
            ("path", _) => Value::String("/tmp/a.csv".into()),
            _ => continue,
        };
        message.set_field(&field, value);
    }
    message
}

struct Planes([Channel; 2]);

impl Planes {
    /// How a call fails, up to its first reply.
    fn call(
        &self,
        method: &MethodDescriptor,
        victim: &Victim,
        headers: &[(&'static str, String)],
    ) -> Option<Status> {
        let service = method.parent_service();
        let is_command = ["AgentService", "ExecService", "RenderService"].contains(&service.name());
        let mut client = Grpc::new(self.0[usize::from(is_command)].clone());
        let mut request = Request::new(futures::stream::iter([request(method.input(), victim)]));
        for (name, value) in headers {
            request.metadata_mut().insert(*name, value.parse().unwrap());
        }
        let path = format!("/{}/{}", service.full_name(), method.name()).parse().unwrap();
        let call = async {
            client.ready().await.unwrap();
            let codec = tonic_prost::ProstCodec::<DynamicMessage, ()>::default();
            let mut replies = client.streaming(request, path, codec).await?.into_inner();
            // It has nothing to say until there is an entry.
            if method.name() == "FollowJournal" { Ok(None) } else { replies.message().await }
        };
        let answer = block_on(async { tokio::time::timeout(Duration::from_secs(60), call).await });
        answer.unwrap_or_else(|_| panic!("{} does not answer", method.name())).err()
    }
}

fn is_refusal(status: &Status) -> bool {
    let is_unknown = |what| status.code() == Code::NotFound && status.message().starts_with(what);
    matches!(status.code(), Code::Unauthenticated | Code::PermissionDenied)
        && mirage_proto::from_status(status).errno() != mirage_sdk::Errno::ReadOnly
        || is_unknown("no such workspace")
        || is_unknown("no such token")
}

#[test]
fn every_rpc_refuses_whoever_lacks_a_good_token() {
    let guarded = Guarded::start("{}");
    let admin = guarded.client(ADMIN_TOKEN);
    let mint = |lifetime| {
        let spec = TokenSpec {
            tenant: Some(TENANT.into()),
            rights: [Admin].into(),
            lifetime,
            ..Default::default()
        };
        block_on(admin.create_token(spec)).unwrap()
    };
    let (_, expired) = mint(Some(Duration::from_secs(1)));
    let (token, revoked) = mint(None);
    // The command plane remembers a token that it has seen work.
    block_on(guarded.client(&revoked).commands()).unwrap();
    block_on(admin.revoke_token(&token.identity.id)).unwrap();
    eventually("the token expires", || block_on(guarded.client(&expired).commands()).is_err());
    let all = [Read, Write, Exec, Publish];
    let stranger = guarded.token("other", &all);
    let connect = |address| {
        block_on(Channel::from_shared(format!("http://{address}")).unwrap().connect()).unwrap()
    };
    let planes = Planes(guarded.mirage.addresses().map(connect));
    let bearer = |token: &str| ("authorization", format!("Bearer {token}"));
    let service = (SERVICE_HEADER, SERVICE_TOKEN.to_owned());

    let pool = DescriptorPool::decode(DESCRIPTORS).unwrap();
    // A provider's service is called by the planes, not served by them.
    let served = pool.services().filter(|it| !it.name().ends_with("ProviderService"));
    let methods: Vec<_> = served.flat_map(|it| it.methods().collect::<Vec<_>>()).collect();
    assert!(methods.len() > 50);
    for method in &methods {
        let name = method.name();
        let needed = right(method.name());
        let spec = WorkspaceSpec { tenant: Some(TENANT.into()), ..Default::default() };
        let victim = Victim {
            workspace: block_on(admin.create_workspace(spec)).unwrap().id,
            token: mint(None).0.identity.id,
        };
        let others: Vec<_> = all.into_iter().filter(|&right| right != needed).collect();
        let lacking = guarded.token(if needed == Admin { "other" } else { TENANT }, &others);
        let mut callers = vec![
            ("no token", vec![]),
            ("an unknown token", vec![bearer("mrg_unknown")]),
            ("an expired token", vec![bearer(&expired)]),
            ("a revoked token", vec![bearer(&revoked)]),
            ("another tenant's token", vec![bearer(&stranger)]),
            ("a token that lacks the right", vec![bearer(&lacking)]),
            ("the service token as a caller's", vec![bearer(SERVICE_TOKEN)]),
        ];
        // The service token by itself closes a script, given its secret id, and does nothing else.
        if name != "EndExec" {
            callers.push(("only the service token", vec![service.clone()]));
            callers.push((
                "the service token and a stranger's",
                vec![service.clone(), bearer(&stranger)],
            ));
            callers.push((
                "the service token and too few rights",
                vec![service.clone(), bearer(&lacking)],
            ));
        }
        for (who, headers) in callers {
            let status = planes.call(method, &victim, &headers);
            assert!(status.as_ref().is_some_and(is_refusal), "{name} with {who}: {status:?}");
        }
        let status = planes.call(method, &victim, &[service.clone(), bearer(ADMIN_TOKEN)]);
        assert!(
            !status.as_ref().is_some_and(is_refusal),
            "{name} refuses the operator: {status:?}"
        );
    }
}

#[test]
fn health_checks_need_no_token() {
    let guarded = Guarded::start("{}");
    for address in guarded.mirage.addresses() {
        let channel =
            block_on(Channel::from_shared(format!("http://{address}")).unwrap().connect());
        let mut client = tonic_health::pb::health_client::HealthClient::new(channel.unwrap());
        block_on(client.check(tonic_health::pb::HealthCheckRequest::default())).unwrap();
    }
}

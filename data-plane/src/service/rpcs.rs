//! For each RPC: the right that it needs, who may call it, and how it is journalled.

use mirage_types::Right::{self, Exec, Publish, Read, Write};

use crate::journal::Journalled::{self, Always, Never, WithChanges};

/// What a caller must have.
#[derive(Clone, Copy)]
pub(super) enum Needs {
    /// A right, which is checked before the handler runs.
    Everywhere(Right),
    /// A right, which is checked when the handler asks for the call's workspace.
    InWorkspace(Right),
    /// It depends on the request, and the handler checks it.
    Varies,
}

/// Whose calls are taken. A mark can only take rights away.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Callers {
    All,
    NoScript,
    /// Neither a script nor a model's tool.
    Unmarked,
    /// Only a command plane, for itself.
    CommandPlane,
}

pub(super) struct Rpc {
    pub(super) name: &'static str,
    pub(super) needs: Needs,
    pub(super) callers: Callers,
    pub(super) journalled: Journalled,
}

impl Rpc {
    /// Whether it may carry `mirage-unstaged`: a read of files, or what a view needs beside that.
    pub(super) fn may_be_unstaged(&self) -> bool {
        let reads = [
            STAT,
            LIST,
            WALK,
            READ,
            READ_MANY,
            GET_METADATA,
            GET_WORKSPACE,
            LIST_CUSTOM_VIEWS,
            CHECK_ACCESS,
        ];
        reads.iter().any(|rpc| rpc.name == self.name)
    }
}

macro_rules! rpcs {
    ($($constant:ident $name:literal $needs:expr, $callers:ident, $journalled:ident;)*) => {$(
        pub(super) const $constant: &Rpc =
            &Rpc { name: $name, needs: $needs, callers: Callers::$callers, journalled: $journalled };
    )*};
}

use Needs::{Everywhere, InWorkspace, Varies};

rpcs! {
    CHECK_ACCESS          "CheckAccess"         Varies,               NoScript,     Never;
    CREATE_TOKEN          "CreateToken"         Varies,               Unmarked,     Always;
    LIST_TOKENS           "ListTokens"          Varies,               Unmarked,     Never;
    REVOKE_TOKEN          "RevokeToken"         Varies,               Unmarked,     Always;

    CREATE_WORKSPACE      "CreateWorkspace"     Everywhere(Write),    Unmarked,     Always;
    PROBE_MOUNT           "ProbeMount"          Everywhere(Write),    Unmarked,     Never;
    GET_WORKSPACE         "GetWorkspace"        Everywhere(Read),     NoScript,     Never;
    SET_SYNC_POLICY       "SetSyncPolicy"       InWorkspace(Publish), Unmarked,     Always;
    ADD_MOUNT             "AddMount"            InWorkspace(Write),   Unmarked,     WithChanges;
    REMOVE_MOUNT          "RemoveMount"         InWorkspace(Write),   Unmarked,     WithChanges;
    LIST_WORKSPACES       "ListWorkspaces"      Everywhere(Read),     Unmarked,     Never;
    DELETE_WORKSPACE      "DeleteWorkspace"     Everywhere(Write),    Unmarked,     WithChanges;
    COLLECT               "Collect"             Varies,               Unmarked,     Never;

    STAT                  "Stat"                InWorkspace(Read),    All,          Never;
    LIST                  "List"                InWorkspace(Read),    All,          Never;
    WALK                  "Walk"                InWorkspace(Read),    All,          Never;
    READ                  "Read"                InWorkspace(Read),    All,          Never;
    READ_MANY             "ReadMany"            InWorkspace(Read),    All,          Never;
    GET_METADATA          "GetMetadata"         InWorkspace(Read),    All,          Never;
    HOLD                  "Hold"                InWorkspace(Read),    All,          Never;
    RENEW                 "Renew"               Varies,               All,          Never;
    CLOSE                 "Close"               Varies,               All,          Never;
    FLUSH                 "Flush"               InWorkspace(Write),   All,          Never;
    APPLY                 "Apply"               InWorkspace(Write),   All,          WithChanges;
    WRITE                 "Write"               InWorkspace(Write),   All,          WithChanges;
    OPEN                  "Open"                InWorkspace(Write),   All,          WithChanges;
    MKDIR                 "Mkdir"               InWorkspace(Write),   All,          WithChanges;
    DELETE                "Delete"              InWorkspace(Write),   All,          WithChanges;
    RENAME                "Rename"              InWorkspace(Write),   All,          WithChanges;
    COPY                  "Copy"                InWorkspace(Write),   All,          WithChanges;
    SYMLINK               "Symlink"             InWorkspace(Write),   All,          WithChanges;
    LINK                  "Link"                InWorkspace(Write),   All,          WithChanges;
    SET_ATTRIBUTES        "SetAttributes"       InWorkspace(Write),   All,          WithChanges;
    SET_METADATA          "SetMetadata"         InWorkspace(Write),   All,          WithChanges;
    PRESIGN               "Presign"             InWorkspace(Read),    Unmarked,     Always;

    STATUS                "Status"              InWorkspace(Read),    All,          Never;
    DIFF                  "Diff"                InWorkspace(Read),    All,          Never;
    SYNC                  "Sync"                InWorkspace(Publish), All,          WithChanges;
    RESET                 "Reset"               InWorkspace(Write),   NoScript,     WithChanges;
    REFRESH               "Refresh"             InWorkspace(Write),   NoScript,     Always;
    LIST_PUBLICATIONS     "ListPublications"    Everywhere(Read),     NoScript,     Never;
    LIST_PUBLISHED_FILES  "ListPublishedFiles"  Everywhere(Read),     NoScript,     Never;
    REVERT                "Revert"              Everywhere(Write),    NoScript,     WithChanges;
    BLAME                 "Blame"               InWorkspace(Read),    NoScript,     Never;
    WATCH                 "Watch"               InWorkspace(Read),    All,          Never;

    CREATE_SNAPSHOT       "CreateSnapshot"      InWorkspace(Write),   NoScript,     WithChanges;
    LIST_SNAPSHOTS        "ListSnapshots"       InWorkspace(Read),    NoScript,     Never;
    DELETE_SNAPSHOT       "DeleteSnapshot"      InWorkspace(Write),   NoScript,     WithChanges;
    RESTORE               "Restore"             InWorkspace(Write),   NoScript,     WithChanges;
    FORK                  "Fork"                InWorkspace(Write),   NoScript,     WithChanges;
    UNDO                  "Undo"                InWorkspace(Write),   NoScript,     WithChanges;
    REDO                  "Redo"                InWorkspace(Write),   NoScript,     WithChanges;
    MERGE                 "Merge"               InWorkspace(Write),   NoScript,     WithChanges;
    EXPORT                "Export"              InWorkspace(Read),    NoScript,     Always;
    IMPORT                "Import"              Everywhere(Write),    Unmarked,     Always;

    BEGIN_EXEC            "BeginExec"           InWorkspace(Exec),    CommandPlane, Never;
    END_EXEC              "EndExec"             InWorkspace(Exec),    CommandPlane, Never;
    CHECK_EXEC            "CheckExec"           InWorkspace(Exec),    CommandPlane, Never;
    LIST_SESSIONS         "ListSessions"        InWorkspace(Exec),    NoScript,     Never;
    DELETE_SESSION        "DeleteSession"       InWorkspace(Exec),    NoScript,     WithChanges;

    ADD_CUSTOM_COMMAND    "AddCustomCommand"    InWorkspace(Write),   Unmarked,     Always;
    LIST_CUSTOM_COMMANDS  "ListCustomCommands"  InWorkspace(Exec),    NoScript,     Never;
    REMOVE_CUSTOM_COMMAND "RemoveCustomCommand" InWorkspace(Write),   Unmarked,     Always;
    ADD_CUSTOM_VIEW       "AddCustomView"       InWorkspace(Write),   Unmarked,     Always;
    LIST_CUSTOM_VIEWS     "ListCustomViews"     InWorkspace(Read),    NoScript,     Never;
    REMOVE_CUSTOM_VIEW    "RemoveCustomView"    InWorkspace(Write),   Unmarked,     Always;
    ADD_CHECK             "AddCheck"            InWorkspace(Write),   Unmarked,     Always;
    LIST_CHECKS           "ListChecks"          InWorkspace(Read),    NoScript,     Never;
    REMOVE_CHECK          "RemoveCheck"         InWorkspace(Write),   Unmarked,     Always;

    ADD_SERVICE           "AddService"          InWorkspace(Write),   Unmarked,     Always;
    LIST_SERVICES         "ListServices"        InWorkspace(Read),    NoScript,     Never;
    REMOVE_SERVICE        "RemoveService"       InWorkspace(Write),   Unmarked,     Always;
    LIST_TOOLS            "ListTools"           InWorkspace(Read),    All,          Never;
    CALL_TOOL             "CallTool"            InWorkspace(Read),    All,          Always;

    LIST_JOURNAL          "ListJournal"         Varies,               NoScript,     Never;
    FOLLOW_JOURNAL        "FollowJournal"       Varies,               NoScript,     Never;
    GET_OVERVIEW          "GetOverview"         Everywhere(Read),     NoScript,     Never;
    CANCEL_EXEC           "CancelExec"          InWorkspace(Exec),    Unmarked,     Always;
    REPORT_ACTIVITY       "ReportActivity"      InWorkspace(Read),    NoScript,     Never;
}

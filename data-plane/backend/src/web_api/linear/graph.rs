//! The queries that are put to Linear. What a caller says is only ever a variable.

use mirage_types::{Access, Errno, Result};
use reqwest::Method;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use crate::{
    Variables,
    web_api::api::{Answer, Api, Cursor, Service, Trouble, bad_token},
};

pub(crate) const VARIABLES: Variables =
    Variables { endpoint: Some("LINEAR_API_URL"), secrets: &[("token", "LINEAR_API_KEY")] };

const SERVICE: Service = Service {
    label: "linear",
    title: "Linear",
    endpoint: "https://api.linear.app/graphql",
    headers: &[],
    limits_each_operation: false,
    authorization,
    judge,
};

const TEAMS: &str = "query Teams($filter: TeamFilter, $after: String) {
  page: teams(filter: $filter, first: 250, after: $after) { nodes { key } pageInfo { hasNextPage endCursor } }
}";

/// A query may cost 10,000 points, and is charged for all that it could return: this one about 4,500.
const ISSUES: &str = "query Issues($filter: IssueFilter, $first: Int, $after: String) {
  page: issues(filter: $filter, first: $first, after: $after, includeArchived: true) {
    nodes {
      id identifier title description url priority priorityLabel estimate dueDate trashed
      createdAt updatedAt startedAt completedAt canceledAt archivedAt
      state { name type } assignee { name email } creator { name email }
      project { name } cycle { number name } parent { identifier }
      labels(first: 10) { ...Labels }
      comments(first: 10, includeArchived: true) { ...Comments }
    }
    pageInfo { hasNextPage endCursor }
  }
}";
const ISSUES_PER_PAGE: u32 = 50;

const MORE_LABELS: &str = "query MoreLabels($id: String!, $after: String) {
  issue(id: $id) { page: labels(first: 100, after: $after) { ...Labels } }
}";
const MORE_COMMENTS: &str = "query MoreComments($id: String!, $after: String) {
  issue(id: $id) { page: comments(first: 100, after: $after, includeArchived: true) { ...Comments } }
}";

const LABELS: &str = "
fragment Labels on IssueLabelConnection { nodes { name } pageInfo { hasNextPage endCursor } }";
const COMMENTS: &str = "
fragment Comments on CommentConnection {
  nodes {
    id parentId body createdAt editedAt
    user { name email } botActor { name type userDisplayName } externalUser { name email }
  }
  pageInfo { hasNextPage endCursor }
}";

/// A personal key is sent as it is, and an OAuth token as a bearer's.
fn authorization(token: &str) -> String {
    let is_whole = token.starts_with("lin_api_") || token.starts_with("Bearer ");
    if is_whole { token.to_owned() } else { format!("Bearer {token}") }
}

/// Errors come with any status, and beside partial data, which is never taken for the whole.
fn judge(answer: &Answer) -> Result<(), Trouble> {
    #[derive(Deserialize)]
    struct Errors {
        errors: Vec<Fault>,
    }
    #[derive(Deserialize)]
    struct Fault {
        message: String,
        #[serde(default)]
        extensions: Map<String, Value>,
    }
    let errors = serde_json::from_slice(&answer.body).map(|it: Errors| it.errors);
    let Some(Fault { message, extensions }) = errors.unwrap_or_default().into_iter().next() else {
        return answer.by_status(None);
    };
    let kinds = ["code", "type"].map(|name| extensions.get(name).and_then(Value::as_str));
    let is = |kind: &str| {
        kinds.iter().flatten().any(|it| it.replace('_', " ").eq_ignore_ascii_case(kind))
    };
    if is("ratelimited") {
        let spent = ["requests", "complexity"]
            .into_iter()
            .filter(|limit| answer.header(&format!("x-ratelimit-{limit}-remaining")) == Some("0"));
        let resets = spent.map(|limit| answer.time_until(&format!("x-ratelimit-{limit}-reset"), 1));
        Err(Trouble::Limited(answer.retry_after().or(resets.max().flatten())))
    } else if is("authentication error") {
        Err(Trouble::Refused(Errno::AccessDenied, bad_token(&message)))
    } else if is("forbidden") {
        Err(Trouble::Refused(Errno::AccessDenied, message))
    } else if is("internal error") || is("lock timeout") {
        Err(Trouble::Passing(message))
    } else {
        answer.by_status(Some(message.clone())).and(Err(Trouble::Refused(Errno::Io, message)))
    }
}

#[derive(Deserialize)]
struct Data<T> {
    data: T,
}

#[derive(Deserialize)]
struct Paged<T> {
    page: Page<T>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<T> {
    nodes: Vec<T>,
    page_info: PageInfo,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

/// An issue, with its lists either as first pages or whole.
#[derive(Deserialize, Serialize)]
pub(super) struct Issue<List = Vec<Value>> {
    pub(super) identifier: String,
    title: String,
    id: String,
    #[serde(flatten)]
    pub(super) rest: Map<String, Value>,
    labels: List,
    comments: List,
}

pub(super) struct Graph(Api);

impl Graph {
    pub(super) fn new(access: &Access) -> Result<Self> {
        Api::new(&SERVICE, access)?.signed_in(VARIABLES).map(Self)
    }

    async fn ask<T: DeserializeOwned>(
        &self,
        name: &'static str,
        query: &[&str],
        variables: Value,
    ) -> Result<T> {
        let body =
            json!({ "operationName": name, "query": query.concat(), "variables": variables });
        let call = self.0.call(name, "").json(Method::POST, body.to_string());
        self.0.fetch(call).await.map(|reply: Data<T>| reply.data)
    }

    fn advance(&self, cursor: &mut Cursor, items: usize, info: PageInfo) -> Result<bool> {
        match cursor.advance(&self.0, items, info.end_cursor.filter(|_| info.has_next_page))? {
            false if info.has_next_page => Err(self.0.nonsense("a page has no cursor")),
            has_more => Ok(has_more),
        }
    }

    /// The keys of all teams, or of the one with this key.
    pub(super) async fn teams(&self, key: Option<&str>) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Team {
            key: String,
        }
        let filter = key.map(|key| json!({ "key": { "eq": key } }));
        let mut keys = Vec::new();
        let mut cursor = Cursor::default();
        loop {
            let variables = json!({ "filter": filter, "after": cursor.next });
            let Paged::<Team> { page } = self.ask("Teams", &[TEAMS], variables).await?;
            let items = page.nodes.len();
            keys.extend(page.nodes.into_iter().map(|team| team.key));
            if !self.advance(&mut cursor, items, page.page_info)? {
                return Ok(keys);
            }
        }
    }

    /// Gives `take` each of a team's issues, or the one with this number.
    pub(super) async fn issues(
        &self,
        team: &str,
        number: Option<u32>,
        mut take: impl FnMut(Issue) -> Result<()> + Send,
    ) -> Result<()> {
        let team = json!({ "key": { "eq": team } });
        let (filter, first) = match number {
            Some(number) => (json!({ "team": team, "number": { "eq": number } }), 1),
            None => (json!({ "team": team }), ISSUES_PER_PAGE),
        };
        let mut cursor = Cursor::default();
        loop {
            let variables = json!({ "filter": filter, "first": first, "after": cursor.next });
            let Paged { page } = self.ask("Issues", &[ISSUES, LABELS, COMMENTS], variables).await?;
            let items = page.nodes.len();
            for issue in page.nodes {
                take(self.complete(issue).await?)?;
            }
            if !self.advance(&mut cursor, items, page.page_info)? {
                return Ok(());
            }
        }
    }

    async fn complete(&self, issue: Issue<Page<Value>>) -> Result<Issue> {
        let Issue { identifier, title, id, rest, labels, comments } = issue;
        let labels = self.whole(&id, labels, "MoreLabels", [MORE_LABELS, LABELS]).await?;
        let mut labels: Vec<_> = labels.iter().filter_map(|it| it.get("name").cloned()).collect();
        labels.sort_by_cached_key(Value::to_string);
        let mut comments =
            self.whole(&id, comments, "MoreComments", [MORE_COMMENTS, COMMENTS]).await?;
        comments.sort_by_cached_key(|it| {
            ["createdAt", "id"].map(|name| it.get(name).map(Value::to_string))
        });
        Ok(Issue { identifier, title, id, rest, labels, comments })
    }

    /// All of one of an issue's lists, given its first page.
    async fn whole(
        &self,
        id: &str,
        mut page: Page<Value>,
        name: &'static str,
        query: [&str; 2],
    ) -> Result<Vec<Value>> {
        #[derive(Deserialize)]
        struct More {
            issue: Paged<Value>,
        }
        let mut all = Vec::new();
        let mut cursor = Cursor::default();
        loop {
            let items = page.nodes.len();
            all.extend(page.nodes);
            if !self.advance(&mut cursor, items, page.page_info)? {
                return Ok(all);
            }
            let variables = json!({ "id": id, "after": cursor.next });
            page = self.ask::<More>(name, &query, variables).await?.issue.page;
        }
    }
}

//! Linear's teams and issues as files.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use data_encoding::HEXLOWER;
use futures::{StreamExt, stream};
use mirage_types::{Access, Errno, Kind, Result, Stat};
use sha2::{Digest, Sha256};

use super::graph::{Graph, Issue};
use crate::{
    ByteStream,
    layout::{Entries, Layout, directory, escape, unescape},
    web_api::memo::{Memo, memo},
};

const TEAMS: &str = "teams";
const ISSUES: &str = "issues";

/// Room for about 20,000 issues. One that has been pushed out costs a request of its own.
const REMEMBERED: u64 = 64 << 20;

type File = (Stat, Bytes);

pub(crate) struct Linear {
    graph: Graph,
    /// By name and version.
    files: Memo<File>,
}

impl Linear {
    pub(crate) fn new(access: &Access) -> Result<Self> {
        Ok(Self {
            graph: Graph::new(access)?,
            files: memo(REMEMBERED, |file: &File| file.1.len())?,
        })
    }

    /// Makes an issue's file, and remembers it.
    fn render(&self, issue: &Issue) -> Result<(String, File)> {
        let mut text =
            serde_json::to_vec_pretty(issue).map_err(|error| Errno::Io.because(error))?;
        text.push(b'\n');
        let name = format!("{}.json", escape(&issue.identifier));
        let version = HEXLOWER.encode(&Sha256::digest(&text)[..16]);
        let stat = Stat {
            size: Some(text.len() as u64),
            modified: issue.rest.get("updatedAt").and_then(|time| time.as_str()?.parse().ok()),
            version: Some(version.clone()),
            ..Stat::of(Kind::File)
        };
        let file = (stat, Bytes::from(text.into_boxed_slice()));
        self.files.insert(format!("{name}/{version}"), file.clone());
        Ok((name, file))
    }

    async fn issue(&self, team: &str, name: &str, version: Option<&str>) -> Result<Option<File>> {
        let number = name
            .strip_prefix(team)
            .and_then(|rest| rest.strip_prefix('-')?.strip_suffix(".json")?.parse::<u32>().ok());
        let (Some(team), Some(number)) = (unescape(team), number) else { return Ok(None) };
        let mut found = version.and_then(|version| self.files.get(&format!("{name}/{version}")));
        if found.is_none() {
            let take = |issue: Issue| {
                let (its_name, file) = self.render(&issue)?;
                found = (its_name == name).then_some(file);
                Ok(())
            };
            self.graph.issues(&team, Some(number), take).await?;
        }
        Ok(found)
    }

    async fn has_team(&self, name: &str) -> Result<bool> {
        let Some(key) = unescape(name) else { return Ok(false) };
        Ok(self.graph.teams(Some(&key)).await?.contains(&key))
    }
}

#[async_trait]
impl Layout for Linear {
    async fn check(&self) -> Result<()> {
        self.graph.teams(None).await.map(drop)
    }

    async fn stat(&self, names: &[&str]) -> Result<Option<Stat>> {
        Ok(match *names {
            [TEAMS] => Some(directory()),
            [TEAMS, team] | [TEAMS, team, ISSUES] => self.has_team(team).await?.then(directory),
            [TEAMS, team, ISSUES, name] => self.issue(team, name, None).await?.map(|file| file.0),
            _ => None,
        })
    }

    async fn list(&self, names: &[&str]) -> Result<Entries> {
        Ok(match *names {
            [] => vec![(TEAMS.to_owned(), directory())],
            [TEAMS] => {
                self.graph.teams(None).await?.iter().map(|key| (escape(key), directory())).collect()
            }
            [TEAMS, team] if self.has_team(team).await? => vec![(ISSUES.to_owned(), directory())],
            [TEAMS, team, ISSUES] => {
                let Some(key) = unescape(team) else { return Ok(Vec::new()) };
                let mut entries = BTreeMap::new();
                let take = |issue: Issue| {
                    let (name, (stat, _)) = self.render(&issue)?;
                    entries.insert(name, stat);
                    Ok(())
                };
                self.graph.issues(&key, None, take).await?;
                entries.into_iter().collect()
            }
            _ => Vec::new(),
        })
    }

    async fn open(
        self: Arc<Self>,
        names: &[&str],
        version: Option<&str>,
    ) -> Result<Option<(Stat, ByteStream)>> {
        let [TEAMS, team, ISSUES, name] = *names else { return Ok(None) };
        let file = self.issue(team, name, version).await?;
        Ok(file.map(|(stat, text)| (stat, stream::iter([Ok(text)]).boxed())))
    }
}

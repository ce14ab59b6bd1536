//! `AgentService`.

use std::collections::BTreeMap;

use mirage_proto::{
    given, time, to_status,
    v1::{self, agent_service_server::AgentService},
};
use mirage_tools::{Content, DEFAULT_BUDGET, MAX_BUDGET, MIN_BUDGET, Memory, Settings, Toolbox};
use mirage_types::{Errno, Result, Right, SyncPolicy};
use parking_lot::Mutex;
use serde_json::Value;
use tonic::{Request, Response, Status};

use crate::CommandPlane;

/// What a model has seen is kept by its caller, since the next call may reach another replica.
struct CallersMemory {
    known: BTreeMap<String, String>,
    news: Mutex<BTreeMap<String, String>>,
}

impl Memory for CallersMemory {
    fn recall(&self, path: &str) -> Option<String> {
        self.known.get(path).cloned()
    }

    fn note(&self, path: &str, sight: String) {
        self.news.lock().insert(path.to_owned(), sight);
    }
}

impl CommandPlane {
    async fn toolbox<T>(
        &self,
        request: &Request<T>,
        workspace: &str,
        settings: Option<v1::ToolSettings>,
    ) -> Result<Toolbox> {
        let client = self.planes_for(request);
        client.check_access(&[Right::Read], Some(workspace)).await?;
        let asked = settings.unwrap_or_default();
        let budget = asked.output_budget.unwrap_or(DEFAULT_BUDGET as u64);
        let settings = Settings {
            workspace: workspace.to_owned(),
            session: given(asked.session).unwrap_or_else(|| "tools".to_owned()),
            agent_id: given(asked.agent_id),
            budget: budget.clamp(MIN_BUDGET as u64, MAX_BUDGET as u64) as usize,
            timeout: time::duration(asked.timeout)?,
            allow_sync: asked.allow_sync,
        };
        Toolbox::new(&client, settings)
    }
}

#[tonic::async_trait]
impl AgentService for CommandPlane {
    async fn describe_tools(
        &self,
        request: Request<v1::DescribeToolsRequest>,
    ) -> Result<Response<v1::DescribeToolsResponse>, Status> {
        let v1::DescribeToolsRequest { workspace, settings } = request.get_ref().clone();
        let allow_sync = settings.as_ref().is_some_and(|settings| settings.allow_sync);
        let describe = async {
            let toolbox = self.toolbox(&request, &workspace, settings).await?;
            let info = self.data_for(&request).workspace(&workspace).info().await?;
            if allow_sync && info.sync_policy == SyncPolicy::Manual {
                let why = "under the policy manual, a model cannot be given sync";
                return Err(Errno::NotPermitted.because(why));
            }
            let tools = toolbox.tools().await?.into_iter().map(|tool| v1::AgentTool {
                name: tool.name.to_owned(),
                description: tool.description,
                input_schema: Value::Object(tool.schema).to_string(),
                is_read_only: tool.is_read_only,
            });
            let tools = tools.collect();
            Ok(v1::DescribeToolsResponse { instructions: toolbox.instructions().await?, tools })
        };
        describe.await.map(Response::new).map_err(to_status)
    }

    async fn use_tool(
        &self,
        request: Request<v1::UseToolRequest>,
    ) -> Result<Response<v1::UseToolResponse>, Status> {
        let asked = request.get_ref();
        let toolbox = self.toolbox(&request, &asked.workspace, asked.settings.clone()).await;
        let toolbox = toolbox.map_err(to_status)?;
        let v1::UseToolRequest { tool, arguments, seen, .. } = request.into_inner();
        let memory = CallersMemory { known: seen, news: Mutex::default() };
        // The toolbox takes arguments as text too, and tells the model if they are no JSON.
        let answer = toolbox.run(&tool, arguments.into(), &memory).await.map_err(to_status)?;
        let mut reply = v1::UseToolResponse {
            is_error: answer.is_error,
            seen: memory.news.into_inner(),
            ..Default::default()
        };
        match answer.content {
            Content::Text(text) => reply.text = text,
            Content::Image(bytes, media_type) => {
                reply.image = bytes.into();
                reply.image_type = media_type.to_owned();
            }
        }
        Ok(Response::new(reply))
    }
}
